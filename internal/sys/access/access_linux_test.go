package access

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

const maker = 60009

type person struct {
	uid    uint32
	groups []uint32
}

func people() (all []person) {
	for _, uid := range []uint32{60001, 60002, 60003} {
		for _, groups := range [][]uint32{{7}, {5001}, {5002}, {5001, 5002}, {5002, 5003}, {5009}} {
			all = append(all, person{uid, groups})
		}
	}
	return all
}

func (p person) may(t *testing.T, dir int, want Perm) (may bool) {
	t.Helper()
	ids := credentials.Credentials{UID: p.uid}
	for _, gid := range p.groups {
		ids.Groups = append(ids.Groups, int(gid))
	}
	testenv.Must(t, ids.Run(func() error {
		may = unix.Faccessat2(dir, "", uint32(want), unix.AT_EACCESS|unix.AT_EMPTY_PATH) == nil
		return nil
	}))
	return may
}

func randomList(r *rand.Rand) List {
	perm := func() Perm { return []Perm{0, Search, Read | Search, All}[r.IntN(4)] }
	l := List{Others: perm()}
	for i := range uint32(3) {
		if r.IntN(3) == 0 {
			l.Users = append(l.Users, Entry{ID: 60001 + i, Perm: perm()})
		}
		if r.IntN(2) == 0 {
			l.Groups = append(l.Groups, Entry{ID: 5001 + i, Perm: perm()})
		}
	}
	return l
}

func newFolder(t *testing.T, path string, uid, gid int) int {
	t.Helper()
	testenv.Must(t, os.Mkdir(path, 0o700))
	testenv.Must(t, os.Chown(path, uid, gid))
	fd, err := fsys.OpenDir(path)
	testenv.Must(t, err)
	t.Cleanup(func() { fsys.Close(fd) })
	return fd
}

func TestListsAgreeWithTheKernel(t *testing.T) {
	testenv.NeedRoot(t)
	r, top := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	for i := range 60 {
		original := newFolder(t, fmt.Sprint(top, "/original", i), 60004, 5001)
		if err := (fsys.ACL{POSIX: encodePOSIX(randomList(r), All, randomList(r).Others)}).SetOn(original); err != nil {
			testenv.Unavailable(t, "the temporary folder takes no ACLs")
		}
		st, err := fsys.Fstat(original)
		testenv.Must(t, err)
		l := Of(st, fsys.ACLOfOpen(original))

		twin, groups := newFolder(t, fmt.Sprint(top, "/twin", i), maker, 5009), [][]int{{5009}, {5009, 5001}}[i%2]
		testenv.Must(t, credentials.Credentials{UID: maker, Groups: groups}.Run(func() error { return l.ApplyTo(twin, All) }))
		for _, p := range people() {
			for _, want := range []Perm{Search, Read | Search, Write | Search} {
				could := p.may(t, original, want)
				if got := l.Allows(p.uid, p.groups, want); got != could {
					t.Fatalf("%+v: Allows(%v, %o) is %v, and the kernel says %v", l, p, want, got, could)
				}
				// The maker's own group cannot be left out of an ACL, so its members may get less.
				if can := p.may(t, twin, want); can != could && (can || !slices.Contains(p.groups, 5009)) {
					t.Fatalf("%+v, applied with groups %v: %v has %o: %v, and had it: %v", l, groups, p, want, can, could)
				}
			}
		}
	}
}

func TestNFS4ListsNeverAllowMore(t *testing.T) {
	r, folder := rand.New(rand.NewPCG(3, 4)), fsys.Stat{Mode: unix.S_IFDIR, UID: maker, GID: 5009}
	for range 500 {
		l := randomList(r)
		back := Of(folder, fsys.ACL{NFS4: encodeNFS4(l, All, leastOf(l.Others, l.Groups), true)})
		plain := leastOf(l.Others, l.Groups) == l.Others && len(l.Users) == 0
		for _, p := range people() {
			for _, want := range []Perm{Search, Read | Search, Write | Search} {
				could, can := l.Allows(p.uid, p.groups, want), back.Allows(p.uid, p.groups, want)
				if can != could && (can || (plain && len(l.Groups) > 0)) {
					t.Fatalf("%+v came back as %+v: %v has %o: %v", l, back, p, want, can)
				}
			}
		}
	}
}

func TestIntersectionLetsInThoseWhomBothDo(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	gate := func() List { return randomList(r).Map(func(p Perm) Perm { return p >> 2 }) }
	for range 500 {
		a, b := gate(), gate()
		b.Groups, b.Others = a.Groups, a.Others
		both, ok := a.Intersect(b)
		for _, p := range people() {
			want := a.Allows(p.uid, p.groups, Search) && b.Allows(p.uid, p.groups, Search)
			if got := both.For(maker).Allows(p.uid, p.groups, Search); !ok || got != want {
				t.Fatalf("%+v and %+v give %+v: %v passes: %v", a, b, both, p, got)
			}
		}
	}
}
