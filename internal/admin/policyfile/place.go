package policyfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	// MachineFile is the machine's main policy.
	MachineFile = "/etc/rmguard/policy.yaml"
	// newFileMode ignores the umask: a policy that someone cannot read stops their rm.
	newFileMode = 0o644
)

func userFile() string {
	config := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(config) {
		config = filepath.Join(cmp.Or(os.Getenv("HOME"), account.Self().User().Home), ".config")
	}
	return filepath.Join(config, "rmguard/policy.yaml")
}

// DefaultFile is the caller's policy: the one that RMGUARD_POLICY names, or else the machine's
// for root and their own for anyone else.
func DefaultFile() string {
	if named := os.Getenv("RMGUARD_POLICY"); named != "" {
		return named
	}
	if os.Geteuid() == 0 {
		return MachineFile
	}
	return userFile()
}

// makeFolder is MkdirAll without the umask.
func makeFolder(dir string) error {
	defer unix.Umask(unix.Umask(0o022))
	return os.MkdirAll(dir, 0o755)
}

func cannotWrite(path string, err error) error {
	hint := ""
	if errors.Is(err, fs.ErrPermission) {
		hint = "\nRun it with sudo, or use your own policy, " + text.Word(userFile())
	}
	return fmt.Errorf("cannot write %s: %s%s", text.Quote(path), text.Cause(err), hint)
}

// ErrBusy means that someone else is editing the file.
var ErrBusy = errors.New("is being edited by someone else; try again when they have finished")

// lock takes a lock beside path. The kernel drops it if the process dies.
func lock(path string) (unlock func(), err error) {
	name := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock")
	for {
		f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o660)
		if err != nil {
			return nil, cannotWrite(path, err)
		}
		if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
			f.Close()
			if errors.Is(err, unix.EWOULDBLOCK) {
				return nil, fmt.Errorf("%s %w", text.Quote(path), ErrBusy)
			}
			return nil, fmt.Errorf("cannot lock %s: %s", text.Quote(name), text.Cause(err))
		}
		// The last holder may have removed this file between the open and the lock.
		held, _ := f.Stat()
		if now, err := os.Lstat(name); err == nil && os.SameFile(held, now) {
			return func() {
				_ = os.Remove(name)
				f.Close()
			}, nil
		}
		f.Close()
	}
}

// replace swaps in the new content in one step, and keeps the file's mode and owners.
func replace(path string, data []byte) error {
	old, err := os.Stat(path)
	if err != nil {
		return fsys.WriteAtomic(path, data, newFileMode)
	}
	staged := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
	if err := fsys.WriteAtomic(staged, data, old.Mode().Perm()); err != nil {
		return err
	}
	// Only root may give a file away; anyone else keeps at least its group, if they are in it.
	if st := old.Sys().(*syscall.Stat_t); os.Lchown(staged, int(st.Uid), int(st.Gid)) != nil {
		_ = os.Lchown(staged, -1, int(st.Gid))
	}
	if err = os.Rename(staged, path); err != nil {
		_ = os.Remove(staged)
	}
	return err
}
