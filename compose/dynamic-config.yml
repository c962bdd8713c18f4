# Temporal's dynamic configuration, set for one small server: short waits between steps.
history.transferProcessorMaxPollRPS:
  - value: 10000
history.timerProcessorMaxPollRPS:
  - value: 1000
system.enableActivityEagerExecution:
  - value: true
system.enableEagerWorkflowStart:
  - value: true
system.enableDeploymentVersions:
  - value: true
# Without this, a run's `fairnessKey` is ignored.
matching.enableFairness:
  - value: true
# Fair backlogs have a table of their own, so tasks that waited from before must be migrated.
matching.enableMigration:
  - value: true
# By default a workflow task is discarded if 100 signals arrive during it, which fast senders do to every attempt.
history.maximumBufferedEventsBatch:
  - value: 2000
# The worker starts as soon as the search attributes exist, and must not be told from a cache that they do not.
system.forceSearchAttributesCacheRefreshOnRead:
  - value: true
