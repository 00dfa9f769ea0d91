version: "2"
run:
  build-tags: [clients, overload]
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam, wastedassign]
  settings:
    errcheck:
      # Closing what was only read, and printing progress, have nothing to report.
      exclude-functions: [(io.Closer).Close, (net.Conn).Close, (net.Listener).Close, fmt.Fprint, fmt.Fprintf, fmt.Fprintln, os.RemoveAll]
  exclusions:
    rules:
      - {linters: [errcheck], path: _test\.go, source: '^\s*defer .*\.Close\(\)$'}
      # staticcheck knows only the tag options of encoding/json, and not those of its successor.
      - {linters: [staticcheck], text: 'unknown `embed` tag option'}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
