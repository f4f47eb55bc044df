package trash

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

const (
	digits        = "0123456789"
	maxNameLength = 255
)

// NameBeside returns a vacant path in the same folder for an older version of what is at path.
// It passes over those for which spokenFor, if given, holds.
func NameBeside(path string, isDir bool, spokenFor func(path string) bool) string {
	dir, name := fsys.Split(path)
	for n := 1; ; n++ {
		other := fsys.Join(dir, markedName(name, isDir, n))
		if !fsys.Exists(other) && (spokenFor == nil || !spokenFor(other)) {
			return other
		}
	}
}

// markedName returns the nth name for a restored version. The mark comes before
// the frame number and the extensions, so that the old frames make a sequence of their own.
func markedName(name string, isDir bool, n int) string {
	mark := "_restored"
	if n > 1 {
		mark += strconv.Itoa(n)
	}
	stem, tail := name, ""
	if !isDir {
		stem, tail = splitStem(name)
	}
	if stem == "" {
		mark = mark[1:]
	}
	if excess := len(stem+mark+tail) - maxNameLength; excess > len(stem) {
		stem, tail = "", strings.ToValidUTF8(tail[excess-len(stem):], "")
	} else if excess > 0 {
		stem = strings.ToValidUTF8(stem[:len(stem)-excess], "")
	}
	return stem + mark + tail
}

// splitStem parts beauty.1001.exr, sim_12.bgeo.sc and DSC0042.jpg before the frame number, and rig_v012.ma before the dot.
func splitStem(name string) (stem, tail string) {
	dot := strings.IndexByte(name[1:], '.') + 1
	if dot == 0 {
		return name, ""
	}
	stem, tail = name[:dot], name[dot:]
	isNumber := func(field string) bool { return field != "" && strings.Trim(field, digits) == "" }
	lead := strings.TrimRight(stem, digits)
	isVersion := strings.HasSuffix(strings.ToLower(lead), "v")
	if lead == stem || isVersion || slices.ContainsFunc(strings.Split(tail, "."), isNumber) {
		return stem, tail
	}
	return strings.TrimSuffix(lead, "_"), "_" + name[len(lead):]
}
