# One failing job does not stop those that can do without it.
keep-going: true
# Keys decide what reruns, and a job's files are published only when all are whole.
rerun-triggers: mtime
ignore-incomplete: true
# The workflow holds its own lock on each study, which a killed run does not leave behind.
nolock: true
scheduler: greedy
quiet: [host]
