# One person's policy, for ~/.config/rmguard/policy.yaml.
version: 1
protect:
  - path: ~/projects/*
    reason: Work that may not be pushed yet.
    allow: [renames, temporary]
    scratch: [node_modules, __pycache__, "*.o", "*.tmp"]
    disposable: [build, dist]
    routine: {files: 200, size: 1GB, per: 10m}
    keep: 1 week

  - path: ~/{Documents,Pictures}
    allow: [renames]
    routine: {files: 20, per: 10m}
    keep: 30d

  - path: ~/.ssh
    reason: Keys cannot be made again.
