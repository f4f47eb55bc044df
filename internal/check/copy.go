package check

import (
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// judgeCopy notes the names that a plain cp would write. One that would overwrite
// something protected, or merge folders, is unknown.
func (j *judge) judgeCopy(s *Step) (made []change) {
	names := operands(s.Args[1:])
	destination := s.absolute(names[len(names)-1])
	into, _ := fsys.Follow(destination)
	for _, name := range names[:len(names)-1] {
		source, target := s.absolute(name), destination
		if _, base := fsys.Split(source); into.IsDir() {
			target = fsys.Join(destination, base)
		}
		s.dependencies.tested = append(s.dependencies.tested, source, target)
		st, _ := fsys.Lstat(source)
		// BSD's cp takes a trailing slash to mean the folder's contents.
		copiesContents := into.IsDir() && strings.HasSuffix(name, "/")
		if !st.IsRegular() && (copiesContents || fsys.Exists(target)) {
			s.markUnknown("what cp would overwrite at " + text.Word(target) + " is not followed")
		}
		s.markUnknown(j.whyOverwriteIsUnknown("cp", target))
		made = append(made, change{j.history.resolve(target).end, arrivalKind(st)})
	}
	s.markUnknown(j.whyUserMayDiffer(s))
	return made
}
