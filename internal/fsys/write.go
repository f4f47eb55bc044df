package fsys

import (
	"errors"
	"os"
	"path/filepath"
)

// WriteAtomic replaces the file at path, so that a reader sees the old content
// or the new and a crash leaves one of them. Its errors name the path.
func WriteAtomic(path string, data []byte, perm os.FileMode) error {
	dir, name := Split(path)
	f, err := os.CreateTemp(dir, "."+name[:min(len(name), 200)]+".*")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Chmod(perm), f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
		return err
	}
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync() // some file systems cannot sync a directory
		_ = d.Close()
	}
	return nil
}

// StatePath returns where the caller's own records live, without making it.
func StatePath() (string, error) {
	path := Join(os.Getenv("XDG_STATE_HOME"), "rmguard")
	if !filepath.IsAbs(path) {
		path = Join(os.Getenv("HOME"), ".local/state/rmguard")
	}
	if !filepath.IsAbs(path) {
		return "", errors.New("HOME is not set")
	}
	if err := Reachable(path); err != nil {
		return "", err
	}
	return path, nil
}

// StateDir makes and returns StatePath. Under sudo with HOME kept it fails,
// because root's folders in a person's home would lock them out of their own.
func StateDir() (string, error) {
	dir, err := StatePath()
	if err != nil {
		return "", err
	}
	for above := dir; above != "/"; above, _ = Split(above) {
		if st, err := Follow(above); err == nil {
			if uid := uint32(os.Geteuid()); st.UID != uid && (uid == 0 || above == dir) {
				return "", errors.New(above + " belongs to another user")
			}
			break
		}
	}
	return dir, os.MkdirAll(dir, 0o700)
}
