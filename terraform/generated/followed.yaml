# Written by `npm run generate`. Do not edit.
replicate: []
version: []
bind: []
requeue: []
deploy: []
admit: []
ingest: []
playbook: []
