package policy

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/sys/timeout"
)

// How long one call on a share may take before the share counts as dead.
const (
	patienceOwnShare   = 3 * time.Second
	patienceOtherShare = 250 * time.Millisecond
)

// reach says which mounts a look at the disk may touch.
type reach int

const (
	localOnly  reach = iota
	withShares       // mounted shares too, with a bounded wait
	withAutomounts
)

// A sight is what a look at one name showed.
type sight int

const (
	absent sight = iota
	present
	symlink
	unseen // out of reach, unreadable, or on a dead share
)

// A probe looks at the folders that rules name, and never waits on a mount for long.
type probe struct {
	table mounts.Table
	reach reach
	own   string // the volume that the command is about to touch anyway
	dead  map[string]bool
	links map[string]peeked
	lists map[string]listing
	fresh map[string]bool // NFS folders that the server has been asked about
	// needsProof is set while a name's absence would make a command free, so that NFS's cache is not believed.
	needsProof bool
	buf        []byte
}

type peeked struct {
	sight  sight
	target string
}

type listing struct {
	entries []fsys.Dirent
	partial bool // there may be more than was seen
}

func newProbe(table mounts.Table) *probe {
	return &probe{table: table, dead: map[string]bool{}, links: map[string]peeked{}, lists: map[string]listing{}, fresh: map[string]bool{}}
}

// ask runs a call that touches path, unless path is out of reach or does not answer in time.
// A call given up on goes on running, so it gets scratch space of its own.
func ask[T any](p *probe, path string, call func(buf []byte) T) (answer T, ok bool) {
	const bufSize = 8 << 10
	share, slow := p.table.Share(path)
	if !slow {
		if p.buf == nil {
			p.buf = make([]byte, bufSize)
		}
		return call(p.buf), true
	}
	if p.reach == localOnly || share.Automount && p.reach != withAutomounts || p.dead[share.Volume] {
		return answer, false
	}
	patience := patienceOtherShare
	if share.Volume == p.own || p.reach == withAutomounts {
		patience = patienceOwnShare
	}
	answer, ok = timeout.Run(context.Background(), patience, func() T { return call(make([]byte, bufSize)) })
	p.dead[share.Volume] = !ok
	return answer, ok
}

// peek tells whether path exists, and where it points if it is a link.
func (p *probe) peek(path string) peeked {
	seen := p.peekCached(path)
	mayMislead := seen.sight == symlink || (seen.sight == absent && p.needsProof)
	dir, _ := fsys.Split(path)
	if _, isNFS := p.table.NFS(dir); !mayMislead || !isNFS {
		return seen
	}
	if !p.fresh[dir] {
		_, p.fresh[dir] = ask(p, dir, func([]byte) bool {
			fsys.Refresh(dir)
			return true
		})
	}
	delete(p.links, path)
	return p.peekCached(path)
}

// peekCached is peek in at most one system call.
func (p *probe) peekCached(path string) peeked {
	if seen, ok := p.links[path]; ok && p.mayRecall(path) {
		return seen
	}
	if p.table.IsPoint(path) {
		return peeked{sight: present}
	}
	seen, ok := ask(p, path, func(buf []byte) peeked {
		var n int
		err := fsys.At(path, func(fd int, rest string) (err error) {
			n, err = unix.Readlinkat(fd, rest, buf)
			return err
		})
		switch {
		case err == nil:
			return peeked{symlink, string(buf[:n])}
		case errors.Is(err, unix.EINVAL):
			return peeked{sight: present}
		case missing(err), errors.Is(err, unix.ENAMETOOLONG):
			return peeked{sight: absent}
		}
		return peeked{sight: unseen}
	})
	if !ok {
		return peeked{sight: unseen}
	}
	p.links[path] = seen
	return seen
}

// mayRecall keeps the verdict on a local path from depending on which paths were judged before it.
func (p *probe) mayRecall(path string) bool {
	_, onShare := p.table.Share(path)
	return !onShare || p.reach != localOnly
}

func missing(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }

// list is read with a memory, for the few folders that rules name.
func (p *probe) list(dir string) listing {
	l, ok := p.lists[dir]
	if !ok || !p.mayRecall(dir) {
		if l = p.read(dir); !l.partial {
			p.lists[dir] = l
		}
	}
	return l
}

// read returns a folder's entries in order of name. Of a folder out of reach it returns what the
// mount table shows.
func (p *probe) read(dir string) listing {
	mount, isNFS := p.table.NFS(dir)
	l, ok := ask(p, dir, func(buf []byte) (l listing) {
		if mount.NoCloseToOpen {
			fsys.Refresh(dir)
		}
		fd, err := fsys.OpenDir(dir)
		if err != nil {
			return listing{partial: !missing(err)}
		}
		defer fsys.Close(fd)
		for {
			batch, err := fsys.ReadBatch(fd, buf)
			if len(batch) == 0 {
				l.partial = err != nil
				return l
			}
			l.entries = append(l.entries, batch...)
		}
	})
	if isNFS && !l.partial && ok {
		p.fresh[dir] = true
	}
	if !ok {
		l.partial = true
		for _, m := range p.table.Beneath(dir) {
			first, _, _ := strings.Cut(strings.TrimPrefix(m.Point[len(dir):], "/"), "/")
			l.entries = append(l.entries, fsys.Dirent{Name: first, Type: unix.S_IFDIR})
		}
	}
	slices.SortFunc(l.entries, func(a, b fsys.Dirent) int { return strings.Compare(a.Name, b.Name) })
	l.entries = slices.Compact(l.entries)
	return l
}

// sightOf tells what an entry of a folder is, looking only if the listing did not say.
func (p *probe) sightOf(path string, e fsys.Dirent) sight {
	switch e.Type {
	case 0:
		return p.peek(path).sight
	case unix.S_IFLNK:
		return symlink
	}
	return present
}

// candidates returns the entries of dir that a segment other than "**" matches.
// A literal name is returned unchecked.
func (p *probe) candidates(dir string, s segment) listing {
	if s.literal() {
		return listing{entries: []fsys.Dirent{{Name: s.text}}}
	}
	all, caseless := p.list(dir), p.table.Caseless(dir)
	some := listing{partial: all.partial}
	for _, e := range all.entries {
		if s.admits(name{text: e.Name, caseless: caseless}) {
			some.entries = append(some.entries, e)
		}
	}
	return some
}

// resolve follows the link at path to a physical path, and lists the links that it passed.
// What cannot be seen is taken to be a folder. It fails on a loop.
func (p *probe) resolve(path string) (physical string, links []string, ok bool) {
	dir, name := fsys.Split(path)
	physical, err := fsys.FollowLinks(dir, name, func(path, _ string) (string, error) {
		seen := p.peek(path)
		if seen.sight == symlink {
			links = append(links, path)
		}
		return seen.target, nil
	})
	return physical, links, err == nil
}
