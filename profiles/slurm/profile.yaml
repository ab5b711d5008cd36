# jointdyn run study.yaml --workflow-profile slurm
#
# Each job asks for cores, memory and time by the size of its trial, and for more on a retry.
executor: slurm
jobs: 50
retries: 2
# A file written on one node may take this many seconds to show on another.
latency-wait: 60
# Otherwise a second shell reads a job's command, and the folder's name in it.
slurm-pass-command-as-script: true

# The rest is as in profiles/default, which this profile replaces.
keep-going: true
ignore-incomplete: true
rerun-triggers: mtime
nolock: true
scheduler: greedy
quiet: [host]
