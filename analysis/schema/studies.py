"""The tables of the papers' studies."""

from flowfit.analysis.schema.columns import TEXT, Columns, Declaration

_STUDY = ("study", TEXT, "The study's name.")
_PANEL: Columns = [
    _STUDY,
    ("figure", TEXT, "The figure's name. It is drawn as `figures/STUDY-FIGURE.svg`."),
    ("panel", "BIGINT", "The panel's place in the figure, from 0."),
]
_POSITION = ("position", "BIGINT", "Orders the rows of a study as the report shows them.")

DECLARED: list[Declaration] = [
    (
        "studies",
        "One row for each study that was run. A study repeats the evaluation of one paper.",
        [
            _STUDY,
            ("title", TEXT, "Its heading in the report."),
            ("paper", TEXT, "The paper's authors and title."),
            ("introduction", TEXT, "What the paper says, and how it is tested here."),
            ("scale", TEXT, "The sample sizes: `quick`, or `paper` for the paper's own."),
            ("seed", "BIGINT", "The seed of its random numbers."),
        ],
    ),
    (
        "claims",
        "Each checkable claim of a paper, with a verdict computed from a stated tolerance.",
        [
            _STUDY,
            _POSITION,
            ("paper", TEXT, "The paper's authors and title."),
            ("location", TEXT, "Where the paper makes the claim."),
            ("claim", TEXT, "The claim, in our words."),
            ("quantity", TEXT, "What the values are, with their unit."),
            (
                "paper_value",
                "DOUBLE",
                "The number that the paper prints; NULL if it gives none, or a range.",
            ),
            ("model_value", "DOUBLE", "The value from `flowfit.models`; NULL if none gives it."),
            ("measured_value", "DOUBLE", "The value from the experiment; NULL if there is none."),
            ("ci_low", "DOUBLE", "Low end of the 95% interval of `measured_value`, if it has one."),
            ("ci_high", "DOUBLE", "High end of that interval."),
            ("origin", TEXT, "What kind of data `measured_value` is, such as `simulated`."),
            ("judged", TEXT, "Which value the verdict is about: `measured` or `model`."),
            ("tolerance", TEXT, "The range in which the claim holds, in words."),
            ("accepted_low", "DOUBLE", "Low end of that range; NULL if it has none."),
            ("accepted_high", "DOUBLE", "High end of that range; NULL if it has none."),
            ("other_settings", TEXT, "The judged value under the other settings tried."),
            (
                "verdict",
                TEXT,
                "`holds` if the judged value and its interval are in the range under every "
                "setting, `fails` if they are outside it under every setting, else `depends`. "
                "`untested` if the data at hand cannot test the claim.",
            ),
            ("figure_name", TEXT, "The `study_panels.figure` that shows its experiment."),
            (
                "is_mathematical",
                "BOOLEAN",
                "The claim is arithmetic, a theorem or true by construction, so that no "
                "experiment could make it fail. Count these apart.",
            ),
            ("missing_data", TEXT, "For an `untested` claim, the data that would test it."),
            ("model_ci_low", "DOUBLE", "Low end of the 95% interval of a sampled `model_value`."),
            ("model_ci_high", "DOUBLE", "High end of that interval."),
        ],
    ),
    (
        "study_panels",
        "One row for each panel of a study's figure.",
        [
            *_PANEL,
            _POSITION,
            ("caption", TEXT, "The figure's caption."),
            ("title", TEXT, "The panel's title, if it has one."),
            ("x_label", TEXT, "What `study_points.x` is, with its unit."),
            ("y_label", TEXT, "What `study_points.y` is, with its unit."),
            ("x_is_log", "BOOLEAN", "The x axis is logarithmic."),
            ("y_is_log", "BOOLEAN", "The y axis is logarithmic."),
        ],
    ),
    (
        "study_points",
        "The numbers behind the studies' figures, one row a point.",
        [
            *_PANEL,
            ("position", "BIGINT", "Orders the points of a panel."),
            ("series", TEXT, "The series' label; NULL if `origin` says all."),
            (
                "origin",
                TEXT,
                "Where the number is from: `model`, `paper`, `simulated`, `synthetic`, "
                "or `measured` on real data.",
            ),
            ("mark", TEXT, "How it is drawn: `line`, `points`, `joined`, `steps` or `bars`."),
            ("x", "DOUBLE", "Its place on the x axis; NULL if it has a `category`."),
            ("category", TEXT, "Its place on an x axis of names."),
            ("y", "DOUBLE", "Its value."),
            ("ci_low", "DOUBLE", "Low end of its 95% interval, if it has one."),
            ("ci_high", "DOUBLE", "High end of that interval."),
        ],
    ),
]
