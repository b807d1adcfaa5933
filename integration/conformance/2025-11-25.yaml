# Expected failures: toolgate serves tools, not prompts, resources, completion or logging.
server:
  - completion-complete
  - logging-set-level
  - prompts-get-embedded-resource
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-with-image
  - prompts-list
  - resources-list
  - resources-read-binary
  - resources-read-text
  - resources-subscribe
  - resources-templates-read
  - resources-unsubscribe
  - tools-call-with-logging # begins with logging/setLevel
