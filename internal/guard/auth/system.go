package auth

import (
	"fmt"

	"github.com/rmguard/rmguard/internal/sys/account"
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

// invokingUser returns the person who became this account through sudo or su.
// Root can become anyone, so being reached from root identifies nobody.
func invokingUser() (account.User, bool) {
	person, ok := account.Self().InvokingUser()
	return person, ok && person.UID != 0
}
