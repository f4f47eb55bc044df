version: "2"
run:
  build-tags: [nfsguest]
linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, misspell, nolintlint, unconvert]
  settings:
    # The wings, from the top down: see docs/architecture.md. Each rule names the wings that may not import its own.
    depguard:
      rules:
        cli:
          files: ["${base-path}/internal/{intercept,admin,check,lint,ui,guard,recovery,store,effect,shell,sys,text}/**", "${base-path}/{parse,policy,prompt}/**", "!$test"]
          deny: [{pkg: github.com/rmguard/rmguard/internal/cli, desc: imports point down}]
        intercept:
          files: ["${base-path}/internal/{admin,check,lint,ui,guard,recovery,store,effect,shell,sys,text}/**", "${base-path}/{parse,policy,prompt}/**", "!$test"]
          deny: [{pkg: github.com/rmguard/rmguard/internal/intercept, desc: imports point down}]
        admin:
          files: ["${base-path}/internal/{check,lint,ui,guard,recovery,store,effect,shell,sys,text}/**", "${base-path}/{parse,policy,prompt}/**", "!$test"]
          deny: [{pkg: github.com/rmguard/rmguard/internal/admin, desc: imports point down}]
        check:
          files: ["${base-path}/internal/{lint,ui,guard,recovery,store,effect,shell,sys,text}/**", "${base-path}/{parse,policy,prompt}/**", "!$test"]
          deny: [{pkg: github.com/rmguard/rmguard/internal/check, desc: imports point down}]
        lint:
          files: ["${base-path}/internal/{ui,guard,recovery,store,effect,shell,sys,text}/**", "${base-path}/{parse,policy,prompt}/**", "!$test"]
          deny: [{pkg: github.com/rmguard/rmguard/internal/lint, desc: imports point down}]
        ui:
          files: ["${base-path}/internal/{guard,recovery,store,effect,shell,sys,text}/**", "${base-path}/{parse,policy,prompt}/**", "!$test"]
          deny: [{pkg: github.com/rmguard/rmguard/internal/ui, desc: imports point down}]
        guard:
          files: ["${base-path}/internal/{recovery,store,effect,shell,sys,text}/**", "${base-path}/{parse,policy,prompt}/**", "!$test"]
          deny: [{pkg: github.com/rmguard/rmguard/internal/guard, desc: imports point down}]
        recovery:
          files: ["${base-path}/internal/{store,effect,shell,sys,text}/**", "${base-path}/{parse,policy,prompt}/**", "!$test"]
          deny: [{pkg: github.com/rmguard/rmguard/internal/recovery, desc: imports point down}]
        store:
          files: ["${base-path}/internal/{effect,shell,sys,text}/**", "${base-path}/{parse,policy,prompt}/**", "!$test"]
          deny: [{pkg: github.com/rmguard/rmguard/internal/store, desc: imports point down}]
        effect:
          files: ["${base-path}/internal/{shell,sys,text}/**", "${base-path}/{parse,policy,prompt}/**", "!$test"]
          deny: [{pkg: github.com/rmguard/rmguard/internal/effect, desc: imports point down}]
        public:
          files: ["${base-path}/internal/{shell,sys,text}/**", "!$test"]
          deny:
            - {pkg: github.com/rmguard/rmguard/parse, desc: imports point down}
            - {pkg: github.com/rmguard/rmguard/policy, desc: imports point down}
            - {pkg: github.com/rmguard/rmguard/prompt, desc: imports point down}
        shell:
          files: ["${base-path}/internal/{sys,text}/**", "!$test"]
          deny: [{pkg: github.com/rmguard/rmguard/internal/shell, desc: imports point down}]
        sys:
          files: ["${base-path}/internal/text/**", "!$test"]
          deny: [{pkg: github.com/rmguard/rmguard/internal/sys, desc: imports point down}]
        dev:
          files: [$all, "!${base-path}/internal/dev/**", "!$test"]
          deny: [{pkg: github.com/rmguard/rmguard/internal/dev, desc: for tests and benchmarks only}]
        engine:
          files: ["${base-path}/internal/guard/**", "!$test"]
          deny:
            - {pkg: github.com/rmguard/rmguard/prompt, desc: the engine reaches the person through guard.UI}
            - {pkg: github.com/rmguard/rmguard/parse, desc: a request need not come from a command line}
            - {pkg: github.com/spf13, desc: a request need not come from a command line}
        start-up:
          files: [$all, "!${base-path}/internal/dev/**", "!$test"]
          deny:
            - {pkg: net/http, desc: every rm would pay for its start-up}
            - {pkg: os/user, desc: it needs cgo; use sys/account}
            - {pkg: mvdan.cc/sh/v3/expand, desc: it imports os/user}
    errcheck:
      # Closing what was only read, and printing a message, have no useful failure.
      exclude-functions:
        - (io.Closer).Close
        - (*os.File).Close
        - golang.org/x/sys/unix.Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(os|unix|syscall)\.(Getenv|LookupEnv|Environ|UserHomeDir|Gete?[ug]id|Getgroups|Sete?[ug]id|Umask|Std(in|out|err))$
          msg: the caller need not be this process; use account.Caller or guard.UI
        - pattern: ^(account\.Self|fmt\.Print.*)$
          msg: the caller need not be this process; use account.Caller or guard.UI
    misspell:
      ignore-rules: [exportfs]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      - {linters: [forbidigo], path-except: ^internal/(guard|recovery|store|effect)/}
      - {linters: [forbidigo], path: _test\.go$}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
