package policy

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/text"
)

// head is followed by line 4.
const head = "version: 1\nprotect:\n  - path: /\n"

func TestFaultsNameTheirPlaceAndCause(t *testing.T) {
	bomb := "version: 1\nx: &a0 [a, a, a, a, a, a, a, a]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("x%d: &a%d [%s]\n", i, i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 8))
	}
	for _, c := range [][3]string{
		{"", "1:1", "empty"},
		{"# nothing\n", "1:1", "empty"},
		{"protect: /a", "1:1", `"version" is missing`},
		{"version: 2\nnew: key", "1:10", "newer than this rmguard"},
		{"version:1\nprotect: /a", "1:1", "a space after the key"},
		{"```yaml\n" + head + "```\n", "1:1", "Markdown"},
		{head + "\tkeep: 1d", "4:1", "a tab"},
		{head + "\u00a0   keep: 1d", "4:1", "no-break space"},
		{head + "    keep\u00a0: 1d", "4:9", "no-break space"},
		{head + "    reason: caf\xe9", "4:16", "not UTF-8"},
		{"\xff\xfe#\x00\n\x00#\x00x", "2:1", "half a UTF-16 character"},
		{"#\x00\n\x00", "1:2", "not UTF-8"},
		{head + "    reason: \x1b[2J", "4:13", "control character"},
		{head + "     keep: 1d", "4:6", "indented more"},
		{head + "   keep: 1d\n  - /a", "4:4", "indentation"},
		{head + "    reason: Note: ask", "4:17", "second colon"},
		{head + "    reason: \"open\n    keep: 1d", "4:13", "never closed"},
		{head + "    scratch: [a, b\n    keep: 1d", "4:14", "not closed"},
		{head + "    scratch: [tmp, *.bak]", "4:20", `quotes: "*.bak"`},
		{head + "    scratch:\n      - *bak", "5:9", `quotes: "*bak"`},
		{head + "    scratch: [s/[a-z]*]", "4:14", "quotes"},
		{head + "    scratch: tmp, cache", "4:14", "write a list"},
		{head + "    scratch: [“*.bak”]", "4:15", "typographic"},
		{head + "    scratch: /show/tmp", "4:14", "relative to"},
		{head + "    scratch: ../x", "4:14", `".."`},
		{head + "    scratch: '!keep'", "4:14", "exceptions"},
		{head + "    scratch: !keep", "4:14", "as a tag"},
		{head + "    path: /b", "4:5", "repeated: it is also on line 3"},
		{head + "    PATH: /b", "4:5", "repeated"},
		{head + "    scrach: tmp", "4:5", `did you mean "scratch"`},
		{head + "keep: 1d", "4:1", "indentation"},
		{head + "unused: &a [tmp]", "4:1", "unknown key"},
		{head + "---\nversion: 1", "4:1", "second YAML document"},
		{head + "  - path: show/ts2", "4:11", "relative path"},
		{head + "  - path: $HOME/a", "4:11", "variable"},
		{head + "  - path: /a /b", "4:11", "its own rule"},
		{head + "  - path: /{a, b}", "4:11", "spaces in the braces"},
		{head + `  - path: /show\ts2`, "4:11", "separate folders with /"},
		{head + "  - path: [/a, /b]", "4:11", "not a list"},
		{head + "  - path: /a[", "4:11", "never closed"},
		{head + "  - path: /a[:digit:]", "4:11", "two pairs"},
		{head + "  - path: /a{1..3}", "4:11", "for a range"},
		{head + "  - path: /" + strings.Repeat("{a,b}", 25), "4:11", "more than 256 alternatives"},
		{head + "  - path: " + strings.Repeat("/**/a", 5), "4:11", "more than 4"},
		{head + "  - keep: 1d", "4:5", `no "path"`},
		{head + "    require:", "4:5", "no value"},
		{head + "    require: ｄｅｎｙ", "4:14", "U+FF44"},
		{head + "    require: approval", "4:14", `needs "approvers"`},
		{head + "    who: {users: []}", "4:5", "nobody"},
		{head + "    who:\n      users: a, b", "5:14", "write a list"},
		{head + "    keep: 14", "4:11", "no unit"},
		{head + "    keep: -1d", "4:11", "not a length of time"},
		{head + "    keep: 999999999y", "4:11", "not a length of time"},
		{head + "    routine: {size: '1,5 GB'}", "4:21", "not a size"},
		{head + "    routine: {files: 1.000}", "4:22", "not a number"},
		{head + "    routine: {files: 1,000}", "4:24", "a comma ends a value"},
		{head + "    routine: {files: 5, per: 0}", "4:30", "at least a second"},
		{head + "    routine: {per: 1h}", "4:15", "nothing to limit"},
		{head + "  - &a {<<: *a}", "4:5", "other than its own"},
		{head + "backups: {name: a, of: /a}", "4:10", "where it is"},
		{head + "backups: [&a {name: a, of: /a, snapshots: /s}, *a]", "4:21", "repeated"},
		{head + "#" + strings.Repeat(".", 1<<20), "1:1", "larger than 1 MiB"},
		{head + "    scratch: " + strings.Repeat("[", 20000), "4:5", "nested too deeply"},
		{head + "    scratch: [&a '" + strings.Repeat("{a,b}", 8) + "'" + strings.Repeat(", *a", 80) + "]", "4:15", "more than 20,000 patterns"},
		{head + "    scratch: [&a '" + strings.Repeat("[a-z]", 800) + "'" + strings.Repeat(", *a", 80) + "]", "4:15", "2 MiB"},
		{head + "    scratch: [&a x, " + strings.Repeat("*a, ", 20000) + "*.b]", "4:80021", `quotes: "*.b"`},
		{head + "    reason: &r " + strings.Repeat("x", 1e5) + "\n    who: {users: [" + strings.Repeat("*r,", 1e4) + "]}", "1:1", "6 MB of text"},
		{bomb + "protect: {path: /a, scratch: *a12}", "1:1", "more than 200,000 values"},
	} {
		_, err := Parse("p.yaml", []byte(c[0]))
		if err == nil || !strings.HasPrefix(err.Error(), "p.yaml:"+c[1]+": ") || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.200q\ngot  %v\nwant %s and %q", c[0], err, c[1], c[2])
		}
	}
}

func TestEveryFaultAtOnce(t *testing.T) {
	for _, content := range []string{
		head + "    scope: all\n    kep: 1d\n  - path: relative\n",
		head + "    scratch: [*.bak, *.tmp]\n    reason: a: b\n",
	} {
		_, err := Parse("p.yaml", []byte(content))
		if e, ok := errors.AsType[*Error](err); !ok || len(e.Problems) != 3 {
			t.Errorf("%q: want 3 problems, got %v", content, err)
		}
	}
}

func TestWarnings(t *testing.T) {
	known := func(name string) bool { return name == "farm" }
	for more, want := range map[string]string{
		"    scratch: [tmp, '*.bak', '.*', '*/tmp']\n    who: {users: [farm, 1234]}": "",
		"    require: deny\n    unattended: {users: farm}":                           `"unattended" has no effect beside "require: deny"`,
		"    require: none\n    who: {users: farm}":                                  `"who" has no effect`,
		"    scope: folder\n    scratch: tmp":                                        `"scratch" has no effect`,
		"    approvers: /":                                                           `"approvers" has no effect`,
		"    scratch: [tmp, cache]\n    disposable: cache":                           `"cache" is also scratch`,
		"    scratch: '*'":                                                           "frees the whole tree",
		"    scratch: '**/*'":                                                        "frees the whole tree",
		"    scratch: .":                                                             "frees the whole tree",
		"    scratch: tmp cache":                                                     "one name",
		"    who: {users: fram}":                                                     `unknown user "fram"`,
		"    who: {groups: leds}":                                                    `unknown group "leds"`,
		"    keep: 6m":                                                               "not months",
		"    routine: {files: 5}":                                                    "per hour",
		"    routine: {size: 5, per: 1h}":                                            "means bytes",
		"  - path: /no/such/*":                                                       "matches nothing",
	} {
		problems := Check("p.yaml", []byte(head+more), Accounts{known, known})
		if want == "" && len(problems) == 0 {
			continue
		}
		if want == "" || len(problems) != 1 || !problems[0].Warning || !strings.Contains(problems[0].Message, want) {
			t.Errorf("%q: got %v, want the warning %q", more, problems, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	data, err := os.ReadFile(fixture)
	testenv.Must(f, err)
	f.Add(data, "/show/a/b.bak")
	f.Add([]byte(head+"  - &a {path: '/{a,b}/**/[!a-c[:digit:]]?*\\[', scratch: [./x, '*a*b']}\n  - <<: *a\n"), "/a/[x]*/z")
	f.Add([]byte(head+"    scratch: [*.bak, @x]\n\treason: a: \"b\n"), "/")
	f.Fuzz(func(t *testing.T, data []byte, path string) {
		p, err := Parse("p.yaml", data)
		if err != nil {
			e, ok := errors.AsType[*Error](err)
			if !ok {
				t.Fatalf("not an *Error: %v", err)
			}
			for _, problem := range e.Problems {
				if s := problem.String(); problem.Line < 1 || problem.Column < 1 || s != text.Safe(s) {
					t.Fatalf("badly placed or unsafe: %q", s)
				}
			}
			return
		}
		for _, r := range p.Rules() {
			if len(r.paths) == 0 || r.Keep < 0 || r.Routine != nil && r.Routine.Per <= 0 {
				t.Fatalf("accepted %+v", r)
			}
		}
		p.GlobHits(path)
		if hits := p.Hits(path); len(hits) > 0 && len(p.Hits("/")) == 0 {
			t.Fatalf("%q is guarded but / is not", path)
		}
	})
}
