version: v2
lint:
  use: [STANDARD, COMMENT_RPC, COMMENT_SERVICE]
  # Generated imports mirror the path, and `waypost/v1` would be hidden by the `waypost` package.
  except: [PACKAGE_DIRECTORY_MATCH]
  # Its names are the protocol's, not ours.
  ignore: [open_inference]
