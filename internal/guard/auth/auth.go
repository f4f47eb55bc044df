// Package auth is the step after the typed confirmation: the person's own
// password, or a second person's signed approval.
//
// It handles no secret. su asks for the password and ssh-keygen holds the keys,
// and both are run from system folders, never from the caller's PATH. Requests
// and approvals lie in a store that colleagues can write, so only a signature
// proves consent, and only the disk says what would be lost.
package auth

import (
	"fmt"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// systemTool finds a program where only root could have put it.
func systemTool(name string) (string, error) {
	for _, dir := range []string{"/usr/bin", "/bin", "/run/wrappers/bin", "/run/current-system/sw/bin"} {
		if st, err := fsys.Follow(dir + "/" + name); err == nil && st.IsRegular() {
			return dir + "/" + name, nil
		}
	}
	return "", fmt.Errorf("%s is not installed in /usr/bin", name)
}
