package policyfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/policy"
)

func effects(t *testing.T, before, after string) string {
	t.Helper()
	var both [2]*policy.Policy
	for i, keys := range []string{before, after} {
		var err error
		if both[i], err = policy.Parse("p", []byte("version: 1\nprotect:\n  - {path: /no/such, "+keys+"}")); err != nil {
			t.Fatal(err)
		}
	}
	var list []string
	for _, c := range Compare(both[0], both[1]) {
		list = append(list, fmt.Sprint(c.Direction))
	}
	return strings.Join(list, " ")
}

func TestCompareKnowsWhichWayAChangeGoes(t *testing.T) {
	for _, c := range [][2]string{ // stricter, looser
		{"", "scope: folder"},
		{"require: deny", ""},
		{"", "require: none"},
		{"who: {users: a}", ""},
		{"who: {users: a}", "who: {users: a, groups: b}"},
		{"scratch: a", "scratch: [a, b]"},
		{"", "disposable: a"},
		{"", "allow: renames"},
		{"allow: temporary", "allow: [temporary, renames]"},
		{"", "routine: {files: 1}"},
		{"routine: {files: 1, size: 1GB}", "routine: {files: 1}"},
		{"routine: {files: 1, per: 61m}", "routine: {files: 1, per: 1h}"},
		{"", "unattended: {users: a}"},
		{"unattended: {users: a, files: 9}", "unattended: {users: a}"},
		{"keep: 337h", ""},
		{"}\n  - {path: /no/other", ""},
		{"}\nbackups: {name: a, of: /a, snapshots: /s", ""},
	} {
		if lost, gained := effects(t, c[0], c[1]), effects(t, c[1], c[0]); lost != "loses" || gained != "gains" {
			t.Errorf("%q to %q: %q, and back: %q", c[0], c[1], lost, gained)
		}
	}
	if got := effects(t, "scratch: [a, b]}\n  - {path: /no/such/, keep: 1d", "keep: 24h}\n  - {path: /no/such, scratch: [b, a]"); got != "" {
		t.Errorf("reordering: %q", got)
	}
}
