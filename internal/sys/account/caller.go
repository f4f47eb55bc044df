package account

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// A Caller is the process for which rmguard works. The entry points make one and hand it down,
// so that nothing beneath them has to assume that it is this process.
type Caller struct {
	// UID and GID say who it is. EUID, EGID and Groups say what it may do.
	UID, GID, EUID, EGID uint32
	Groups               []uint32
	PID                  int
	Host                 string
	Env                  []string
}

// Self returns this process as a Caller.
func Self() *Caller {
	c := &Caller{
		UID: uint32(os.Getuid()), GID: uint32(os.Getgid()), EUID: uint32(os.Geteuid()), EGID: uint32(os.Getegid()),
		PID: os.Getpid(), Env: os.Environ(),
	}
	c.Host, _ = os.Hostname()
	groups, _ := os.Getgroups()
	for _, gid := range groups {
		c.Groups = append(c.Groups, uint32(gid))
	}
	return c
}

// User returns the caller's account.
func (c *Caller) User() User {
	u, _ := ByID(c.UID)
	u.GID = c.GID
	return u
}

// Acting returns the ids that the kernel checks now: the caller's, or those that root has assumed for it.
func (c *Caller) Acting() (uid, gid uint32) {
	if assumed, ok := credentials.Assumed(); ok {
		return assumed.UID, uint32(assumed.Groups[0])
	}
	return c.EUID, c.EGID
}

// ActingUID is the first result of Acting.
func (c *Caller) ActingUID() uint32 {
	uid, _ := c.Acting()
	return uid
}

// LookupEnv is os.LookupEnv for the caller.
func (c *Caller) LookupEnv(name string) (string, bool) {
	for _, entry := range c.Env {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value, true
		}
	}
	return "", false
}

// Getenv is os.Getenv for the caller.
func (c *Caller) Getenv(name string) string {
	value, _ := c.LookupEnv(name)
	return value
}

// GroupIDs returns u's groups: those that the caller holds if it is u, and otherwise those that u would get at login.
func (c *Caller) GroupIDs(u User) []uint32 {
	var ids []uint32
	if u.UID == c.UID {
		ids = append(slices.Clone(c.Groups), c.GID)
	} else if _, known := ByID(u.UID); known {
		ids = append(ids, u.GID)
		for _, field := range loginGroups(u.Name) {
			if gid, ok := parseID(field); ok {
				ids = append(ids, gid)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// GroupNames returns the name and the number of each group that GroupIDs returns.
func (c *Caller) GroupNames(u User) []string {
	var names []string
	for _, gid := range c.GroupIDs(u) {
		names = append(names, GroupName(gid), number(gid))
	}
	return slices.Compact(names)
}

// StatePath returns where the caller's own records live, without making it.
func (c *Caller) StatePath() (string, error) {
	path := fsys.Join(c.Getenv("XDG_STATE_HOME"), "rmguard")
	if !filepath.IsAbs(path) {
		path = fsys.Join(c.Getenv("HOME"), ".local/state/rmguard")
	}
	if !filepath.IsAbs(path) {
		return "", errors.New("HOME is not set")
	}
	if err := fsys.Reachable(path); err != nil {
		return "", err
	}
	return path, nil
}

// MakeStateDir makes and returns StatePath. Under sudo with HOME kept it fails,
// because root's folders in a person's home would lock them out of their own.
func (c *Caller) MakeStateDir() (string, error) {
	dir, err := c.StatePath()
	if err != nil {
		return "", err
	}
	for above := dir; above != "/"; above, _ = fsys.Split(above) {
		if st, err := fsys.Follow(above); err == nil {
			if uid := c.ActingUID(); st.UID != uid && (uid == 0 || above == dir) {
				return "", errors.New(above + " belongs to another user")
			}
			break
		}
	}
	return dir, os.MkdirAll(dir, 0o700)
}

// InvokingUser returns the person who reached the caller's account through sudo or su. Anyone
// can set sudo's variables, so they count only for root or beneath a real sudo.
func (c *Caller) InvokingUser() (User, bool) {
	if u, ok := c.sudoUser(); ok && u.UID != c.UID {
		if c.UID == 0 || beneathSudo(c.PID) {
			return u, true
		}
	}
	login := fsys.ReadSystemFile(fsys.ProcDir(c.PID) + "/loginuid")
	if uid, ok := parseID(strings.TrimSpace(login)); ok && uid != c.UID && uid != math.MaxUint32 {
		u, _ := ByID(uid)
		return u, true
	}
	return User{}, false
}

func (c *Caller) sudoUser() (User, bool) {
	name := c.Getenv("SUDO_USER")
	uid, ok := parseID(c.Getenv("SUDO_UID"))
	if !ok {
		return Lookup(name)
	}
	u, known := ByID(uid)
	if !known && name != "" {
		u.Name = name
	}
	return u, true
}

func beneathSudo(pid int) bool {
	for hops := 0; pid > 1 && hops <= 64; hops++ {
		status := fsys.ReadSystemFile(fsys.ProcDir(pid) + "/status")
		if hops > 0 && strings.HasPrefix(status, "Name:\tsudo\n") {
			if st, err := fsys.Lstat(fsys.ProcDir(pid)); err == nil && st.UID == 0 {
				return true
			}
		}
		_, rest, _ := strings.Cut(status, "\nPPid:\t")
		parent, _, _ := strings.Cut(rest, "\n")
		pid, _ = strconv.Atoi(parent)
	}
	return false
}
