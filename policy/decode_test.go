package policy

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

const (
	fixture = "testdata/version1.yaml"
	day     = 24 * time.Hour
)

// meaning returns what a policy says, without where it says it.
func meaning(p *Policy) (rules []Rule, backups []Backup) {
	for _, r := range p.rules {
		c := *r
		c.Source, c.paths, c.scratch, c.rank = Position{}, nil, nil, 0
		rules = append(rules, c)
	}
	for _, b := range p.backups {
		b.Source = Position{}
		backups = append(backups, b)
	}
	return rules, backups
}

func wantFixture(t *testing.T, p *Policy) {
	t.Helper()
	wantRules := []Rule{{
		Path: "/show/*", Reason: "Live work.", Require: Password, Who: People{[]string{"lead", "1200"}, []string{"supervisors"}},
		Scratch: []string{"tmp", "*.bak"}, Routine: &Budget{50, 5e9, 10 * time.Minute},
		Unattended: &Unattended{People{[]string{"farm"}, []string{"render"}}, &Budget{100000, 2 << 40, time.Hour}},
		Keep:       30 * day, Trash: "/show/.trash",
	}, {Path: "/archive", Scope: Folder, Require: Approval, Approvers: "/etc/rmguard/allowed_signers"}}
	wantBackups := []Backup{{Name: "filer", Of: "/show", Snapshots: "/show/.snapshot/*", MaxAge: day}, {
		Name: "vault", Of: "/show", Restic: &Restic{"sftp:vault:/repo", "/etc/rmguard/vault.pass", "filer", "nightly", "/vol/show"},
		Offsite: true, MaxAge: 7 * day, MaxRestore: 12 * time.Hour, VerifyEvery: 3 * day, Records: "/show/drills",
	}}
	if rules, backups := meaning(p); !reflect.DeepEqual(rules, wantRules) || !reflect.DeepEqual(backups, wantBackups) {
		t.Errorf("got %+v\n%+v", rules, backups)
	}
}

func TestFormatOneAsSavedAndTyped(t *testing.T) {
	data, err := os.ReadFile(fixture)
	testenv.Must(t, err)
	plain := string(data)
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plain) }
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(swap("\n", "\r\n"))) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for form, content := range map[string]string{
		"plain": plain, "CRLF": swap("\n", "\r\n"), "CR": swap("\n", "\r"), "BOM": "\ufeff" + plain, "UTF-16": string(wide),
		"two BOMs":    "\ufeff\ufeff" + plain,
		"markers":     "---\n" + plain + "---\n",
		"letter case": swap("version", "Version", "password\n", "PASSWORD\n", "folder", "Folder", "users", "Users", "5GB", "5gb", "30d", "30D", "true", "Yes"),
		"one value":   swap("[farm]", "farm", "[render]", "render"),
		"spelt out":   swap("5GB", "5 GB", "10m", "10 minutes", "7d", "1 week", "24h", "23h 60m", "1h}", "hour}", "100000", `"100,000"`, "max_age", "max-age"),
		"as text":     swap("version: 1", `version: "1.0"`, "50", `"50"`, "keep: 0", `keep: "0"`),
		"slashes":     swap("of: /show", "of: /show/", "/show/.trash", "//show/./.trash/"),
		"block text":  swap("Live work.", "|\n      Live\n      work."),
		"anchors": swap("protect:\n", "shared:\n  junk: &junk [tmp]\n  base: &base {keep: 30d, require: deny}\nprotect:\n",
			"[tmp, ", "[*junk, ", "keep: 30d", "<<: *base", "of: /show,", "of: &live /show,", "of: /show\n", "of: *live\n"),
	} {
		t.Run(form, func(t *testing.T) {
			p, err := Parse("p.yaml", []byte(content))
			testenv.Must(t, err)
			wantFixture(t, p)
			if got := p.Rules()[0].Source.String(); got != "p.yaml:4" && form != "markers" && form != "anchors" {
				t.Errorf("the first rule is at %s", got)
			}
		})
	}
}

func TestPatternsAsTyped(t *testing.T) {
	t.Setenv("HOME", "/net/a[1]")
	for _, c := range [][3]string{
		{"- /show/", "/show", "itself /show"},
		{"- path: /show/**", "/show", "itself /show"},
		{"- path: /show/**/chars/**/", "/show/chars", "itself /show/chars"},
		{"- path: /show/[a-zA-Z][[:digit:]]", "/show/T2/x", "inside /show/T2"},
		{"- path: /show/[^a]*", "/show/ab", ""},
		{"- path: /{show/{a,b},archive}", "/show/b", "itself /show/b"},
		{"- path: /show/Toys, Season 1 - final", "/show/Toys, Season 1 - final", "itself /show/Toys, Season 1 - final"},
		{`- path: /show/\*\$x`, "/show/*$x", "itself /show/*$x"},
		{"- path: ~", "/net/a[1]/x", "inside /net/a[1]"},
		{"- path: ~/work", "/net/a1/work", ""},
		{"  path: /show", "/show/x", "inside /show"},
		{`- {path: /show, scratch: "**/tmp/**"}`, "/show/tmp", ""},
		{`- {path: /show, scratch: "**/tmp/**"}`, "/show/a/b/tmp/c", ""},
		{"- {path: /show, scratch: tmp/}", "/show/a/tmp", ""},
		{"- {path: /show, scratch: tmp/*}", "/show/tmp", "inside /show"},
		{`- {path: /show, scratch: "*.{bak,tmp}"}`, "/show/a/b.tmp", ""},
		{`- {path: /show, scratch: "**"}`, "/show", "itself /show"},
	} {
		if got := show(parse(t, c[0]).Hits(c[1])); got != c[2] {
			t.Errorf("%s: Hits(%s) = %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
