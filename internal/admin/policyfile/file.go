package policyfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/yamlform"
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

// Read returns a file's content, cut just past the size limit, so that /dev/zero is no trouble.
// "-" is standard input.
func Read(path string) (data []byte, err error) {
	f := os.Stdin
	if path != "-" {
		if f, err = os.Open(path); err == nil {
			defer f.Close()
		}
	}
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(f, yamlform.MaxBytes+1))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %s", text.Quote(path), text.Cause(err))
	}
	return data, nil
}

// Create writes a new policy file, and never replaces one.
func Create(path, content string) error {
	if fsys.Exists(path) {
		return fmt.Errorf("%s exists already\nChange it with: rmguard policy edit %s", text.Quote(path), text.Word(path))
	}
	err := makeFolders(filepath.Dir(path))
	if err == nil {
		err = fsys.WriteAtomic(path, []byte(content), newFileMode)
	}
	if err != nil {
		return cannotWrite(path, err)
	}
	return nil
}

// makeFolders is MkdirAll without the umask.
func makeFolders(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeFolders(parent); err != nil {
		return err
	}
	err := fsys.MkdirExact(unix.AT_FDCWD, dir, 0o755)
	if st, statErr := os.Stat(dir); statErr == nil && st.IsDir() {
		return nil // even if someone else has just made it
	}
	return err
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
