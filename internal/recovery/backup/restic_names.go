package backup

import (
	"slices"
	"strings"
)

// adoptNames gives entries of kept the names of the live ones that they stand
// for. restic's listing turns each byte that is not UTF-8 into U+FFFD.
func adoptNames(live, kept *node) {
	if kept == nil {
		return
	}
	blurred := map[string][]*node{}
	for _, k := range kept.children {
		// A live name that really holds U+FFFD keeps one entry for itself.
		if strings.Contains(k.name, "\ufffd") && (live.child(k.name) == nil || kept.child(k.name) != k) {
			blurred[k.name] = append(blurred[k.name], k)
		}
	}
	if len(blurred) == 0 {
		return
	}
	// Names that blur alike are told apart by their times first, and then by their order.
	for _, byTime := range []bool{true, false} {
		for _, l := range live.children {
			key := string([]rune(l.name))
			if key == l.name || slices.ContainsFunc(blurred[key], func(k *node) bool { return k.name == l.name }) {
				continue
			}
			for _, k := range blurred[key] {
				if k.name == key && (!byTime || k.mtime == l.mtime) {
					k.name = l.name
					break
				}
			}
		}
	}
	kept.sortChildren()
}
