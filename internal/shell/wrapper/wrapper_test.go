package wrapper

import (
	"reflect"
	"strings"
	"testing"
)

func TestSkipReachesTheCommand(t *testing.T) {
	for line, want := range map[string]string{
		"rm -rf x":                                    "rm -rf x",
		"/usr/bin/sudo -nu farm -- rm x":              "rm x",
		"sudo --user farm A=1 nice -n 5 rm x":         "rm x",
		"env - -u A B=1 nohup nice -10 rm x":          "rm x",
		"timeout --sig KILL -k5 1m ionice -c3 rm x":   "rm x",
		"command -p exec -a name stdbuf -oL rm x":     "rm x",
		"flock -w 5 /lock taskset -c 0 chrt -i 0 rm":  "rm",
		"xargs -0rn1 -P 8 -i rm {}":                   "rm {}",
		"sudo -u " + Unknown + " busybox rm x":        "rm x",
		"runuser -u farm -- time -f %e setsid -f rm ": "rm",
		"command -v rm":                               "",
		"sudo -l rm x":                                "",
		"nice --help rm":                              "",
		"env":                                         "",
		"timeout -s":                                  "",
	} {
		words := strings.Fields(line)
		if c := Skip(words); strings.Join(words[c.Start:], " ") != want || c.Opaque != "" {
			t.Errorf("%q: got %+v, want %q", line, c, want)
		}
	}
}

func TestSkipReportsWhatChanges(t *testing.T) {
	got := Skip(strings.Fields("sudo -D a -u farm env -C b -u X Y=1 time -o log xargs -I % rm %"))
	want := Call{
		Start: 17, Wrappers: []string{"sudo", "env", "time", "xargs"}, Dirs: []string{"a", "b"}, Env: []string{"X", "Y=1"},
		ClearEnv: true, User: "farm", Writes: []string{"log"}, External: true, Input: true, Replace: "%", Xargs: 14,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	if Skip([]string{"command", "builtin", "cd"}).External {
		t.Error("command and builtin run builtins")
	}
}

func TestSkipDoesNotGuess(t *testing.T) {
	for _, line := range []string{
		"env -S rm", "sudo -i rm x", "sudo -R /jail rm x", "sudo -e x", "nice --bogus rm", "flock /lock -c rm",
		"sudo --p x rm", "runuser farm -c rm", "runuser farm",
	} {
		if c := Skip(strings.Fields(line)); c.Opaque == "" {
			t.Errorf("%q: got %+v", line, c)
		}
	}
}

func TestShellOf(t *testing.T) {
	for line, want := range map[string]Shell{
		"/bin/sh -c code name":           {Code: 2},
		"bash -euo pipefail -c -- code":  {Code: 5, Options: []string{"-e", "-u", "-o pipefail"}},
		"bash --rcfile f +x clean.sh -c": {Script: 4, Options: []string{"--rcfile f", "+x"}},
		"dash -s one":                    {Options: []string{"-s"}},
		"sh -c":                          {},
	} {
		if got, ok := ShellOf(strings.Fields(line)); !ok || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, want %+v", line, got, want)
		}
	}
	if _, ok := ShellOf([]string{"tcsh", "-c", "x"}); ok {
		t.Error("tcsh has another grammar")
	}
}
