version: "2"

run:
  allow-parallel-runners: true

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable: [depguard, errorlint, misspell, unconvert]

  exclusions:
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*\.(Close|Rollback)\('

  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    staticcheck:
      # Less the matters of taste: quick fixes, and the form of comments and names.
      checks: [all, -QF*, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022]

    # cmd -> run -> the six stages -> queue -> batch, state -> task, digest, row
    #
    # Tests are free of these rules, and so is test support: internal/bench, internal/testdb and
    # any directory whose name ends in "test".
    depguard:
      rules:
        only-cmd-imports-engines:
          files: [$all, "!$test", "!**/*test/*.go", "!**/internal/testdb/**", "!**/internal/bench/**",
                  "!**/cmd/etlctl/**", "!**/internal/engine/**"]
          deny:
            - {pkg: etlctl/internal/engine, desc: "only cmd wires in engines; use the source and target interfaces"}

        only-engines-import-drivers:
          files: [$all, "!$test", "!**/*test/*.go", "!**/internal/testdb/**", "!**/internal/bench/**",
                  "!**/internal/engine/**"]
          deny:
            - {pkg: database/sql, desc: &driver "SQL and wire formats belong in an engine"}
            - {pkg: github.com/jackc, desc: *driver}
            - {pkg: github.com/go-sql-driver, desc: *driver}
            - {pkg: github.com/go-mysql-org, desc: *driver}
            - {pkg: modernc.org/sqlite, desc: *driver}

        only-cmd-imports-run:
          files: [$all, "!$test", "!**/*test/*.go", "!**/cmd/etlctl/**", "!**/internal/run/**"]
          deny:
            - {pkg: etlctl/internal/run, desc: "run sits above everything but cmd"}

        only-run-and-cmd-import-stages:
          files: [$all, "!$test", "!**/*test/*.go", "!**/cmd/etlctl/**", "!**/internal/run/**"]
          deny:
            - {pkg: etlctl/probe$, desc: &stage "only run and cmd call a stage; move what is shared further down"}
            - {pkg: etlctl/snapshot$, desc: *stage}
            - {pkg: etlctl/incr$, desc: *stage}
            - {pkg: etlctl/wheel$, desc: *stage}
            - {pkg: etlctl/sink$, desc: *stage}
            - {pkg: etlctl/reconcile$, desc: *stage}

        engines-keep-no-state:
          files: ["**/internal/engine/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: etlctl/internal/queue, desc: &engine "an engine holds SQL and wire formats only"}
            - {pkg: etlctl/internal/state, desc: *engine}

        below-the-queue:
          files: ["**/batch/*.go", "**/internal/state/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: etlctl/internal/queue, desc: "the queue sits above batch and state"}

        at-the-bottom:
          files: ["**/internal/task/**", "**/internal/digest/**", "**/internal/row/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: etlctl/internal/queue, desc: &bottom "task, digest and row sit below queue, batch and state"}
            - {pkg: etlctl/internal/state, desc: *bottom}
            - {pkg: etlctl/batch, desc: *bottom}

        test-support-stays-in-tests:
          files: [$all, "!$test", "!**/*test/*.go", "!**/internal/engine/conformance/**", "!**/internal/testdb/**", "!**/internal/bench/**"]
          deny:
            - {pkg: etlctl/internal/testdb, desc: "the product must not carry test support"}
