# flowfit: captures and Tor consensuses in, a database and a report out.
#
#     snakemake --cores all [--configfile FILE] [--directory DIR]
#
# Another workflow can import this one as a module: see docs/module.md.

from pathlib import Path

from snakemake.utils import min_version

from flowfit.base.errors import FlowfitError
from flowfit.base.sections import version_of
from flowfit.run import code_version, layout
from flowfit.run.snakefile import prepare, working_folder

min_version("9.27")

IS_MODULE = workflow.snakefile != workflow.main_snakefile

if not IS_MODULE:

    workdir: working_folder(workflow.is_main_process)


# A module's prefix is put before the first input, which so shows where the results go. This is
# apart from `all`, which an importing workflow may exclude.
rule make_results:
    input:
        layout.INTERMEDIATE,
        lambda wildcards: planned.targets,


located = rules.make_results
try:
    planned = prepare(
        rules,
        config,
        Path(located.input[0]).parent if located.rule in workflow.rules else None,
        config_files=[] if IS_MODULE else workflow.configfiles,
        started_in="." if IS_MODULE else workflow.workdir_init,
        is_main=workflow.is_main_process,
    )
except FlowfitError as error:
    raise WorkflowError(str(error)) from None
settings, inventory, step = planned.config, planned.inventory, planned.step


rule all:
    default_target: not IS_MODULE
    input:
        planned.targets,


include: "workflow/rules/sweeps.smk"
include: "workflow/rules/lab.smk"
include: "workflow/rules/capture.smk"
include: "workflow/rules/extract.smk"
include: "workflow/rules/join.smk"
include: "workflow/rules/fit.smk"
include: "workflow/rules/tor.smk"
include: "workflow/rules/details.smk"
include: "workflow/rules/studies.smk"
include: "workflow/rules/database.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/publish.smk"
