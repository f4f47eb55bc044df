package check

import (
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// copying notes the names that a plain cp would write. One that would overwrite
// something protected, or merge folders, is unknown.
func (j *judge) copying(s *Step) (made []change) {
	names := operands(s.Args[1:])
	destination := s.absolute(names[len(names)-1])
	into, _ := fsys.Follow(destination)
	for _, name := range names[:len(names)-1] {
		source, target := s.absolute(name), destination
		if _, base := fsys.Split(source); into.IsDir() {
			target = fsys.Join(destination, base)
		}
		s.needs.tested = append(s.needs.tested, source, target)
		st, _ := fsys.Lstat(source)
		// BSD's cp takes a trailing slash to mean the folder's contents.
		copiesContents := into.IsDir() && strings.HasSuffix(name, "/")
		if !st.IsRegular() && (copiesContents || fsys.Exists(target)) {
			s.doubt("what cp would overwrite at " + text.Word(target) + " is not followed")
		}
		s.doubt(j.truncation("cp", target))
		made = append(made, change{j.history.resolve(target).end, arrival(st)})
	}
	s.doubt(j.otherUser(s))
	return made
}
