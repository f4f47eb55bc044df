// Package mounts tells what is mounted where, and which folders are one folder under two names.
// A Table asks only the kernel, so a dead share never makes it wait; a Monitor finds the dead ones.
package mounts

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// A Mount is one mounted file system.
type Mount struct {
	Point, Source, Type string
	// Volume is equal for mounts of the same data, and Root is the folder of it that Point shows.
	Volume, Root string
	// Remote means that a server or a daemon answers for it, so any call may hang.
	Remote bool
	// Automount means that looking at a name in it may mount something.
	Automount bool
	// Caseless means that it may ignore letter case.
	Caseless bool
	// NoCloseToOpen means that NFS does not ask the server when a folder is opened.
	NoCloseToOpen bool
}

// OnVolume returns where a path on the mount lies in its volume.
func (m Mount) OnVolume(path string) string { return Rebase(path, m.Point, m.Root) }

// A Table holds the mounts that can be reached: one covered by another is left out.
// Its methods take physical, absolute paths.
type Table struct {
	all     []Mount
	byPoint map[string]int
	// byVolume holds the mounts of each volume that is mounted more than once.
	byVolume map[string][]Mount
	// These spare most machines a look-up for each path.
	anyShare, anyNFS, anyCaseless bool
}

// New returns the table of the given mounts, whose points must differ.
func New(all []Mount) Table {
	t := Table{all: all, byPoint: make(map[string]int, len(all)), byVolume: map[string][]Mount{}}
	count := make(map[string]int, len(all))
	for i, m := range all {
		t.byPoint[m.Point] = i
		count[m.Volume]++
		t.anyShare = t.anyShare || m.Remote || m.Automount
		t.anyNFS = t.anyNFS || m.isNFS()
		t.anyCaseless = t.anyCaseless || m.Caseless
	}
	for _, m := range all {
		if count[m.Volume] > 1 {
			t.byVolume[m.Volume] = append(t.byVolume[m.Volume], m)
		}
	}
	return t
}

var allLocal atomic.Bool

// Load returns this process's mounts.
func Load() Table {
	t := load()
	allLocal.Store(len(t.all) > 0 && !t.anyShare)
	return t
}

// AllLocal reports whether the latest Load found no share and no automounter, so that nothing can hang.
func AllLocal() bool { return allLocal.Load() }

// Of returns the mount that holds path, or the zero Mount if the table does not say.
func (t Table) Of(path string) Mount {
	for {
		if i, ok := t.byPoint[path]; ok {
			return t.all[i]
		}
		if len(path) <= 1 {
			return Mount{}
		}
		path, _ = fsys.Split(path)
	}
}

// NFS returns the mount that holds path, if that is an NFS mount.
func (t Table) NFS(path string) (Mount, bool) {
	if !t.anyNFS {
		return Mount{}, false
	}
	m := t.Of(path)
	return m, m.isNFS()
}

// AnyNFS reports whether there is an NFS mount.
func (t Table) AnyNFS() bool { return t.anyNFS }

func (m Mount) isNFS() bool { return m.Type == "nfs" || m.Type == "nfs4" }

// OfVolume returns all the mounts of m's volume.
func (t Table) OfVolume(m Mount) []Mount {
	if all := t.byVolume[m.Volume]; len(all) > 0 {
		return all
	}
	return []Mount{m}
}

// Key returns a string that is the same for all the names that mounts give to path.
func (t Table) Key(path string) string {
	m := t.Of(path)
	return m.Volume + " " + m.OnVolume(path)
}

// IsPoint reports whether something is mounted at path.
func (t Table) IsPoint(path string) bool {
	_, ok := t.byPoint[path]
	return ok
}

// Caseless reports whether the mount that holds path may ignore letter case.
func (t Table) Caseless(path string) bool { return t.anyCaseless && t.Of(path).Caseless }

// Beneath returns the mounts strictly beneath path, sorted by their points.
func (t Table) Beneath(path string) []Mount {
	var found []Mount
	for _, m := range t.all {
		if m.Point != path && fsys.Within(m.Point, path) {
			found = append(found, m)
		}
	}
	slices.SortFunc(found, func(a, b Mount) int { return strings.Compare(a.Point, b.Point) })
	return found
}

// Share returns the innermost mount on the way to path that could keep a caller waiting.
// The root is never one, since every program already depends on it.
func (t Table) Share(path string) (Mount, bool) {
	if !t.anyShare {
		return Mount{}, false
	}
	m := t.Of(path)
	if m.Automount {
		return m, true
	}
	for len(m.Point) > 1 {
		if m.Remote {
			return m, true
		}
		parent, _ := fsys.Split(m.Point)
		m = t.Of(parent)
	}
	return Mount{}, false
}

// An Alias says that the folders Here and There are the same, through a bind mount or a second
// mount of one volume.
type Alias struct {
	Here, There string
}

// Aliases returns the other names of path and of all that lies beneath it.
// Each Here is path, a folder above it on the same mount, or something beneath it.
func (t Table) Aliases(path string) []Alias {
	if len(t.byVolume) == 0 {
		return nil
	}
	var found []Alias
	for _, m := range append(t.Beneath(path), t.Of(path)) {
		for _, other := range t.byVolume[m.Volume] {
			var a Alias
			switch {
			case other.Point == m.Point:
				continue
			case fsys.Within(m.Root, other.Root):
				a = Alias{m.Point, Rebase(m.Root, other.Root, other.Point)}
			case fsys.Within(other.Root, m.Root):
				a = Alias{Rebase(other.Root, m.Root, m.Point), other.Point}
			default:
				continue
			}
			related := fsys.Within(path, a.Here) || fsys.Within(a.Here, path)
			if !related || a.Here == a.There {
				continue
			}
			if t.shows(m, a.Here) && t.shows(other, a.There) {
				found = append(found, a)
			}
		}
	}
	return found
}

// shows reports whether path, which lies under m's point, is m's and not a later mount's.
func (t Table) shows(m Mount, path string) bool { return t.Of(path).Point == m.Point }

// Rebase respells path, which is within from, as the same place within to.
func Rebase(path, from, to string) string {
	if path == from {
		return to
	}
	return fsys.Join(to, strings.TrimPrefix(path[len(from):], "/"))
}

// remoteType reports whether a server or a user-space daemon is behind a file system type.
func remoteType(kind string) bool {
	switch kind {
	case "nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "webdav", "ftp", "ncpfs", "afs", "coda", "9p", "virtiofs",
		"vboxsf", "drvfs", "ceph", "lustre", "gpfs", "beegfs", "panfs", "wekafs", "cvfs", "cxfs", "pvfs2", "gfs2", "ocfs2":
		return true
	}
	return strings.Contains(kind, "fuse")
}

type record struct {
	Mount
	id, parent string
	// server holds what is known of an NFS mount's server: its name, its address, and the mount's device.
	server []string
}

// Parse reads the text of Linux's /proc/self/mountinfo.
func Parse(mountinfo string) Table {
	records := make([]record, 0, strings.Count(mountinfo, "\n"))
	for line := range strings.Lines(mountinfo) {
		if r, ok := parseLine(line); ok {
			records = append(records, r)
		}
	}
	joinServers(records)
	return New(visible(records))
}

// joinServers gives one Volume to the NFS mounts that share a name, an address or a device.
// One server has many names, and one name may stand for many addresses.
func joinServers(records []record) {
	leader := map[string]string{}
	find := func(key string) string {
		for leader[key] != "" {
			key = leader[key]
		}
		return key
	}
	for _, r := range records {
		for _, key := range r.server {
			if first, other := find(r.server[0]), find(key); first != other {
				leader[first] = other
			}
		}
	}
	for i, r := range records {
		if len(r.server) > 0 {
			records[i].Volume = "nfs:" + find(r.server[0])
		}
	}
}

// parseLine reads "ID PARENT MAJOR:MINOR ROOT POINT OPTIONS... - TYPE SOURCE OPTIONS".
func parseLine(line string) (r record, ok bool) {
	front, back, ok := strings.Cut(line, " - ")
	for _, field := range []*string{&r.id, &r.parent, &r.Volume, &r.Root, &r.Point} {
		*field, front, _ = strings.Cut(front, " ")
	}
	r.Type, back, _ = strings.Cut(back, " ")
	r.Source, back, _ = strings.Cut(back, " ")
	r.Root, r.Point, r.Source = unescape(r.Root), unescape(r.Point), unescape(r.Source)
	r.Automount = r.Type == "autofs"
	r.Remote = remoteType(r.Type) || strings.HasPrefix(r.Source, "//")
	switch r.Type {
	case "nfs", "nfs4":
		// NFS gives "/" as the root of every mount, and the true folder in the source.
		if host, export, found := strings.Cut(r.Source, ":/"); found && r.Root == "/" {
			r.Root, r.server = path.Clean("/"+export), []string{strings.ToLower(strings.Trim(host, "[]")), r.Volume}
		}
		for option := range strings.SplitSeq(strings.TrimSpace(back), ",") {
			if address, found := strings.CutPrefix(option, "addr="); found && r.server != nil {
				r.server = append(r.server, address)
			}
			r.NoCloseToOpen = r.NoCloseToOpen || option == "nocto"
		}
	case "cifs", "smb3", "vfat", "exfat", "msdos", "hfsplus", "drvfs":
		r.Caseless = true
	}
	return r, ok && strings.HasPrefix(r.Point, "/")
}

// unescape undoes the kernel's \ooo escapes.
func unescape(field string) string {
	if !strings.Contains(field, `\`) {
		return field
	}
	var b strings.Builder
	for i := 0; i < len(field); i++ {
		c := field[i]
		if c == '\\' && i+3 < len(field) {
			if n, err := strconv.ParseUint(field[i+1:i+4], 8, 8); err == nil {
				c, i = byte(n), i+3
			}
		}
		b.WriteByte(c)
	}
	return b.String()
}

// visible drops the mounts that others cover. The order of the lines does not tell which those
// are, since mounts can be moved; their parents do.
func visible(records []record) []Mount {
	type spot struct{ parent, point string }
	byID := make(map[string]*record, len(records))
	taken := make(map[spot]bool, len(records))
	for i, r := range records {
		byID[r.id] = &records[i]
		// A mount on top of "/" covers nothing: the process keeps the root that it had.
		if r.Point != "/" {
			taken[spot{r.parent, r.Point}] = true
		}
	}
	reachable := func(r *record) bool {
		for range records {
			parent := byID[r.parent]
			if parent == nil || parent == r {
				break
			}
			if r.Point == "/" {
				return false
			}
			for dir := r.Point; len(dir) > len(parent.Point); {
				dir, _ = fsys.Split(dir)
				if taken[spot{r.parent, dir}] {
					return false
				}
			}
			r = parent
		}
		return true
	}
	all := make([]Mount, 0, len(records))
	for i, r := range records {
		if !taken[spot{r.id, r.Point}] && reachable(&records[i]) {
			all = append(all, r.Mount)
		}
	}
	return all
}
