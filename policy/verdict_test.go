package policy

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func people() []Person {
	in := func(groups ...string) func() []string { return func() []string { return groups } }
	return []Person{{"artist", 1000, in("artists")}, {"lead", 1001, in("leads", "50")}, {"farm", 1002, nil}}
}

func TestDemands(t *testing.T) {
	artist, lead, farm := people()[0], people()[1], people()[2]
	const routine = "routine: {files: 5, per: 1s}"
	five := &Budget{5, -1, 1e9}
	for _, c := range []struct {
		keys     string
		who      Person
		relation Relation
		want     Demand
		verdict  Verdict
	}{
		{"require: password", artist, Inside, Demand{Require: Password}, Guarded},
		{"who: {groups: leads}", artist, Inside, Demand{Require: Deny}, Denied},
		{"who: {groups: 50}", lead, Inside, Demand{Require: Confirm}, Guarded},
		{"who: {users: 1001}", lead, Inside, Demand{Require: Confirm}, Guarded},
		{"who: {groups: leads}, unattended: {users: farm}", farm, Itself, Demand{Waived: true, Require: Deny}, Guarded},
		{"unattended: {users: farm, files: 5, per: 1s}", farm, Sweep, Demand{Waived: true, Budget: five, Require: Confirm}, Guarded},
		{"require: deny, unattended: {users: farm}, " + routine, farm, Inside, Demand{Require: Deny}, Denied},
		{"require: none, who: {users: lead}", artist, Itself, Demand{Waived: true}, Guarded},
		{routine, artist, Inside, Demand{Waived: true, Budget: five, OwnOnly: true, Require: Confirm}, Guarded},
		{routine, artist, Itself, Demand{Require: Confirm}, Guarded},
		{routine, artist, Sweep, Demand{Require: Confirm}, Guarded},
		{routine, artist, Ancestor, Demand{Require: Confirm}, Guarded},
	} {
		h := Hit{Rule: parse(t, "  - {path: /a, "+c.keys+"}").Rules()[0], Relation: c.relation}
		if got := h.Demand(c.who); !reflect.DeepEqual(got, c.want) || Decide([]Hit{h}, c.who) != c.verdict {
			t.Errorf("%s, %s, %s: got %+v and %s", c.keys, c.who.Name, c.relation, got, Decide([]Hit{h}, c.who))
		}
	}
}

func TestWhatIsDisposable(t *testing.T) {
	p := parse(t, "  - {path: /show/*, scratch: tmp, disposable: [cache, '*.sim', ./old], who: {users: lead}}")
	for glob, want := range map[string]bool{
		"/show/a/cache": true, "/show/a/x/cache/y": true, "/show/a/cache/*": true, "/show/a/x/*.sim": true, "/show/a/old": true,
		"/show/a/x/old": false, "/show/a/cach*": false, "/show/cache": false, "/show/a/*": false, "/show/a": false,
	} {
		hits := p.GlobHits(glob)
		if len(hits) != 1 || hits[0].Disposable != want || (Decide(hits, people()[0]) == Guarded) != want {
			t.Errorf("%s: %+v", glob, hits)
		}
	}
	if hits := p.Hits("/show/a/cache/tmp"); len(hits) > 0 {
		t.Errorf("scratch in what is disposable has the hits %+v", hits)
	}
}

func TestInnermostNamedTrashWinsWithinAFile(t *testing.T) {
	p := parse(t, "  - {path: /a, keep: 30d}\n  - {path: /a/b/c, trash: /inner, keep: 0}\n  - {path: /a/b, trash: /outer}")
	if keep, trash := Retention(p.Hits("/a/b/c/d")); keep != 30*day || trash != "/inner" {
		t.Errorf("Retention = %v, %q", keep, trash)
	}
}

func randomPath(r *rand.Rand, names ...string) string {
	return strings.TrimSuffix("/"+randomText(r, 3, names...), "/")
}

func randomPolicy(r *rand.Rand, dir, tag string) []byte {
	content := "version: 1\nprotect:\n"
	for range 1 + r.IntN(3) {
		content += "  - path: " + dir + randomPath(r, "a/", "b/", "l/", "tmp/", "*/", "**/") + "\n"
		for _, choices := range [][]string{
			{"scope: folder"}, {"scratch: tmp", "scratch: '*'", "scratch: [a/b, b]"}, {"keep: 0", "keep: 1h", "keep: 1y"},
			{"require: none", "require: deny", "require: password", "require: approval\n    approvers: /signers-" + tag},
			{"who: {groups: leads}", "who: {users: artist}"}, {"unattended: {users: [farm, artist]}"}, {"routine: {files: 9}"}, {"trash: /trash-" + tag, "trash: ."},
			{"disposable: b", "disposable: '*'", "disposable: [a/b, tmp]"}, {"allow: renames", "allow: temporary", "allow: [renames, temporary]"},
		} {
			if r.IntN(3) == 0 {
				content += "    " + choices[r.IntN(len(choices))] + "\n"
			}
		}
	}
	return []byte(content)
}

// claims lists all that the hits ask of a person, in a form that compares across policies.
func claims(hits []Hit, who Person) (list []string) {
	for _, h := range hits {
		d := h.Demand(who)
		list = append(list, fmt.Sprint(h.Rule.Source, h.Root, h.Relation, h.Rule.Approvers, d.Require, d.Waived, d.OwnOnly, d.Budget, h.Disposable, h.Allow()))
	}
	return list
}

func TestAddingASourceNeverWeakens(t *testing.T) {
	dir := tree(t, "a/a/b", "a/b/tmp/a", "a/tmp/b", "a/l -> ../b/a", "b/a/a", "b/tmp/", "l -> a/b", "tmp/a")
	r := rand.New(rand.NewPCG(7, 8))
	ranks := []rank{machineFile, machineDropIn, namedFile, userFile}
	guarded := 0
	for range 300 {
		before, after := newPolicy(environment()), newPolicy(environment())
		extra := r.IntN(len(ranks))
		var contents string
		for i, rank := range ranks {
			data := randomPolicy(r, dir, fmt.Sprint(i))
			contents += string(data)
			testenv.Must(t, errorsIn(after.add(fmt.Sprint(i), data, rank, nil)))
			if i != extra {
				before.add(fmt.Sprint(i), data, rank, nil)
			}
		}
		diskBefore, diskAfter := before.OnDisk(), after.OnDisk()
		for range 10 {
			path := dir + randomPath(r, "a/", "b/", "tmp/")
			for _, pair := range [][2][]Hit{
				{before.Hits(path), after.Hits(path)}, {before.SweepHits(path), after.SweepHits(path)},
				{diskBefore.Hits(path), diskAfter.Hits(path)}, {diskBefore.SweepHits(path), diskAfter.SweepHits(path)},
			} {
				if len(pair[0]) == 0 {
					continue
				}
				guarded++
				if how := weakening(pair[0], pair[1], ranks[extra]); how != "" {
					t.Fatalf("source %d %s for %s:\n%s", extra, how, path, contents)
				}
			}
		}
	}
	if guarded < 3000 {
		t.Errorf("only %d cases were guarded", guarded)
	}
}

func weakening(was, now []Hit, added rank) string {
	for _, who := range people() {
		if Decide(now, who) < Decide(was, who) {
			return "weakens the verdict"
		}
		for _, claim := range claims(was, who) {
			if !slices.Contains(claims(now, who), claim) {
				return "drops the demand or the approvers of " + claim
			}
		}
	}
	keepWas, trashWas := Retention(was)
	keepNow, trashNow := Retention(now)
	if keepNow < keepWas {
		return "shortens keep"
	}
	if Keeper(was).Rule.rank < added && (trashNow != trashWas || Keeper(now).Root != Keeper(was).Root) {
		return "redirects the trash"
	}
	return ""
}
