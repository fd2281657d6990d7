# flowfit: captures and Tor consensuses in, a database and a report out.
#
#     snakemake --cores all [--configfile FILE] [--directory DIR]

from snakemake.utils import min_version

from flowfit.base import files
from flowfit.run import layout
from flowfit.base.errors import FlowfitError
from flowfit.run.snakefile import STEP, code_version, prepare, results_folder

min_version("9.27")


workdir: results_folder(workflow.is_main_process)


try:
    plan = prepare(config, workflow.configfiles, workflow.workdir_init, workflow.is_main_process)
except FlowfitError as error:
    raise WorkflowError(str(error)) from None


rule all:
    input:
        layout.DATABASE,
        layout.HTML_REPORT,
        layout.PDF_REPORT,
        layout.CONTENT,


# Each stage adds its files for the database here. Each is named after its table, or is a folder
# of such files.
STAGE_TABLES = []
# And here an output of each job that fills a folder of layout.CAPTURES.
CAPTURE_JOBS = []


include: "workflow/rules/extract.smk"
include: "workflow/rules/sweeps.smk"
include: "workflow/rules/lab.smk"
include: "workflow/rules/capture.smk"
include: "workflow/rules/fit.smk"
include: "workflow/rules/tor.smk"
include: "workflow/rules/details.smk"
include: "workflow/rules/studies.smk"
include: "workflow/rules/database.smk"
include: "workflow/rules/report.smk"
