package mounts

import (
	"path"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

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
