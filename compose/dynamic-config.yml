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
# The worker starts as soon as the search attributes exist, and must not be told from a cache that they do not.
system.forceSearchAttributesCacheRefreshOnRead:
  - value: true
