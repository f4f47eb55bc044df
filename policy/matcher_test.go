package policy

import (
	"slices"
	"testing"
)

const shows = `
  - path: /show/*
    scratch: [tmp, "*.bak", "shots/*/playblast", ./render, "logs/**"]
  - path: /show/*/tmp/keep
  - {path: /users/*, scope: folder}
`

func TestHitsByName(t *testing.T) {
	p := parse(t, shows)
	for path, want := range map[string]string{
		"/show/ts2/chars/hero":           "inside /show/ts2",
		"/show/.hidden/a":                "inside /show/.hidden",
		"/show/ts2":                      "ancestor /show/ts2/tmp/keep, itself /show/ts2",
		"/show/tmp":                      "ancestor /show/tmp/tmp/keep, itself /show/tmp",
		"/show/tmp/a":                    "inside /show/tmp",
		"/show":                          "ancestor /show/*, ancestor /show/*/tmp/keep",
		"/showreel":                      "",
		"/show/ts2/a/tmp":                "",
		"/show/ts2/a/tmp/b/c":            "",
		"/show/ts2/a/tmp/../b":           "inside /show/ts2",
		"/show/ts2/a/tmpfile":            "inside /show/ts2",
		"/show/ts2/a/x.bak":              "",
		"/show/ts2/a/\xff\n.bak":         "",
		"/show/ts2/a/x.BAK":              "inside /show/ts2",
		"/show/ts2/tmp":                  "ancestor /show/ts2/tmp/keep",
		"/show/ts2/tmp/keep/x.bak":       "inside /show/ts2/tmp/keep",
		"/show/ts2/shots/s1/playblast/a": "",
		"/show/ts2/a/shots/s1/playblast": "inside /show/ts2",
		"/show/ts2/render":               "",
		"/show/ts2/a/render":             "inside /show/ts2",
		"/show/ts2/logs/a":               "",
		"/users/ann":                     "itself /users/ann",
		"/users/ann/notes":               "",
		"show/ts2":                       "",
	} {
		if got := show(p.Hits(path)); got != want {
			t.Errorf("Hits(%q) = %q, want %q", path, got, want)
		}
	}
}

func TestGlobHits(t *testing.T) {
	p := parse(t, `
  - {path: /show/ts2, scratch: [tmp, "*.bak", "take[0-9]", "shots/*/playblast"]}
  - {path: /users/*, scope: folder}
  - path: /dot/.secret
`)
	for glob, want := range map[string]string{
		"/show/ts2/*":                  "sweep /show/ts2",
		"/show/t*":                     "itself /show/ts2",
		"/sh?w":                        "ancestor /show/ts2",
		"/show/*/chars":                "inside /show/ts2",
		"/show/x*":                     "",
		"/show/[a-s]*":                 "",
		`/show/ts\*`:                   "",
		"/show/*/tmp/*":                "",
		"/show/ts2/tmp*":               "inside /show/ts2",
		"/show/ts2/a*_v?.bak":          "",
		"/show/ts2/*.ba?":              "inside /show/ts2",
		"/show/ts2/take[1-3]":          "",
		"/show/ts2/take?":              "inside /show/ts2",
		"/show/ts2/shots/*/playblast":  "",
		"/show/ts2/shots/*/playblast*": "inside /show/ts2",
		"/show/ts2/[":                  "inside /show/ts2",
		"/users/ann/*":                 "sweep /users/ann",
		"/users/ann/*.o":               "",
		"/users/ann/a/*":               "",
		"/dot/*":                       "",
		"/dot/.*":                      "itself /dot/.secret",
	} {
		if got := show(p.GlobHits(glob)); got != want {
			t.Errorf("GlobHits(%q) = %q, want %q", glob, got, want)
		}
	}
	if got := show(p.SweepHits("/show/ts2/a*")); got != "inside /show/ts2" {
		t.Errorf("a sweep inside the tree = %q", got)
	}
	if got := show(p.SweepHits("/sho*")); got != "" {
		t.Errorf("SweepHits took a folder's name as a glob: %q", got)
	}
}

func TestScratchNeverFreesAMatch(t *testing.T) {
	p := parse(t, "  - {path: /show/**/chars, scratch: [tmp, chars]}")
	for path, want := range map[string]string{
		"/show/chars":               "itself /show/chars",
		"/show/a/chars/tmp":         "",
		"/show/a/chars/tmp/chars":   "itself /show/a/chars/tmp/chars",
		"/show/a/chars/tmp/chars/x": "inside /show/a/chars/tmp/chars",
	} {
		if got := show(p.Hits(path)); got != want {
			t.Errorf("Hits(%q) = %q, want %q", path, got, want)
		}
	}
}

func TestBuiltinRules(t *testing.T) {
	guarded := func(p *Policy, glob string) bool { return len(p.GlobHits(glob)) > 0 }
	p := newPolicy(environment("HOME", "/net/homes/ann/"))
	for _, glob := range []string{"/", "/*", "/bin", "/usr/local", "/etc/*", "/home/bo", "/home/bo/*", "/Users/bo", "/root", "/net/homes/ann/*", "/net/homes"} {
		if !guarded(p, glob) {
			t.Errorf("%s is free", glob)
		}
	}
	for _, glob := range []string{"/tmp", "/tmp/*", "/var/tmp/*", "/etc/passwd", "/home/bo/src", "/scratch", "/net/homes/ann/*.o"} {
		if guarded(p, glob) {
			t.Errorf("%s is guarded", glob)
		}
	}
	for _, home := range []string{"/tmp/build/home", "/var/tmp/h", "/dev/shm/h", "/fast/job1/h", "/ci/tmp.Ab12/home"} {
		p := newPolicy(environment("HOME", home, "TMPDIR", "/fast"))
		if guarded(p, home) {
			t.Errorf("the temporary HOME %s is guarded", home)
		}
		p = newPolicy(environment("HOME", home, "TMPDIR", "/fast"))
		p.homes.account = func() string { return "/studio/people/ann" }
		if !guarded(p, "/studio/people/ann") {
			t.Errorf("HOME=%s unguards the account's own home", home)
		}
	}
	if slices.ContainsFunc(p.Rules(), func(r *Rule) bool { return !r.Builtin() || r.Scope != Folder || len(r.paths) == 0 }) {
		t.Error("a built-in rule is malformed")
	}
}
