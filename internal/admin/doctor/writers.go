package doctor

import (
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// An opening lets someone change a file, or replace it through a folder above.
type opening struct {
	who, path, fix string
	everyone       bool
}

// openings lists the ways in which anyone but root and the trusted user can change the file,
// along both its name and the path that its links lead to.
func openings(file string, trusted uint32) []opening {
	var found []opening
	named, _ := filepath.Abs(file)
	physical, _ := fsys.Resolve(file)
	seen := map[string]bool{}
	for _, start := range []string{physical, filepath.Dir(named)} {
		for step := start; step != "" && !seen[step]; step = filepath.Dir(step) {
			seen[step] = true
			if st, err := fsys.Follow(step); err == nil {
				// In a sticky folder people can add names, but not replace the one that matters.
				closed := step != physical && st.Mode&unix.S_ISVTX != 0
				found = slices.Concat(found, openingsOf(step, st, trusted, closed))
			}
		}
	}
	return found
}

func openingsOf(path string, st fsys.Stat, trusted uint32, closed bool) []opening {
	var found []opening
	add := func(who, command string, everyone bool) {
		found = append(found, opening{text.Safe(who), path, fmt.Sprintf("%s %s", command, text.Word(path)), everyone})
	}
	if st.UID != 0 && st.UID != trusted {
		add(account.UserName(st.UID), "chown "+text.Word(account.UserName(trusted)), false)
	}
	switch {
	case closed:
	case st.Mode&0o002 != 0:
		add("everyone", "chmod go-w", true)
	case st.Mode&0o020 == 0:
	case hasACL(path):
		// With an ACL the group bits are its mask, so clearing them closes every entry.
		add("those in its ACL", "chmod g-w", false)
	case account.GroupName(st.GID) != account.UserName(st.UID): // not the owner's private group
		add("group "+account.GroupName(st.GID), "chmod g-w", false)
	}
	return found
}

func hasACL(path string) bool {
	size, err := unix.Getxattr(path, "system.posix_acl_access", nil)
	return err == nil && size > 0
}
