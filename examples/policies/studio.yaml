# A studio's policy, for /etc/rmguard/policy.yaml.
version: 1
protect:
  # Every show. Artists tidy their own work freely; anything bigger stops at the preview.
  - path: /show/*
    reason: Shows in production. Ask pipeline support before clearing anything.
    allow: [renames, temporary]
    scratch: [tmp, "*.bak", "shots/*/playblast"]
    # A cache can take days of farm time to make again, so it goes to the trash.
    disposable: [cache]
    routine: {files: 50, size: 5GB, per: 10m}
    unattended: {users: [farm], files: 100000, per: 1h}
    keep: 14d

  # This adds to the rule above, whose scratch, disposable and budgets do not apply here.
  - path: /show/*/chars
    reason: Every shot depends on the characters.
    allow: [renames, temporary]
    require: password
    who: {groups: [supervisors]}
    keep: 30d

  - path: /archive
    reason: Finished shows. Removing one takes two people.
    require: approval
    approvers: /etc/rmguard/allowed_signers
    keep: 90d

  - path: /deliveries/*/final
    reason: What a client was sent is never removed.
    require: deny

  # People manage their own files, but not a whole folder in one go.
  - path: /users/*
    scope: folder

backups:
  - name: filer
    of: /show
    snapshots: /show/.snapshot/*
    max_age: 24h

  - name: vault
    of: /show
    restic: {repository: /mnt/vault, password_file: /etc/rmguard/vault.pass}
    offsite: true
    max_age: 7d
    max_restore: 12h
