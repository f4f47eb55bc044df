package store

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// A marker is a file that tells other programs to pass over a store.
type marker struct{ name, content string }

// markers come in the order in which they are written, so the last stands for all.
func markers() []marker {
	return []marker{
		// The signature is the same in every such file: see https://bford.info/cachedir/.
		{"CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n# rmguard's trash. It may hold the only copy of removed files: free it with 'rmguard trash purge'.\n"},
		{".gitignore", "*\n"},
	}
}

// addMarkers gives an open store the markers that it lacks. A full disk must not stop a removal, so it does what it can.
func addMarkers(store int) {
	all := markers()
	if _, err := fsys.LstatAt(store, all[len(all)-1].name); !errors.Is(err, unix.ENOENT) {
		return
	}
	for _, m := range all {
		f, _, err := fsys.OpenFileAt(store, m.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o644)
		if err != nil {
			continue
		}
		_ = f.Chmod(0o644) // undoes the umask, where the file system has modes
		if _, err := f.WriteString(m.content); errors.Join(err, f.Close()) != nil {
			_ = fsys.Unlink(store, m.name)
		}
	}
}

// RemoveIfEmpty removes the store at path if it holds nothing but its markers.
func RemoveIfEmpty(path string) {
	store, err := Open(path)
	if err != nil {
		return
	}
	defer fsys.Close(store)
	isMarker := func(name string) bool {
		return slices.ContainsFunc(markers(), func(m marker) bool { return m.name == name })
	}
	if empty, _ := fsys.HoldsOnlyAt(store, ".", isMarker); !empty {
		return
	}
	for _, m := range slices.Backward(markers()) {
		_ = fsys.Unlink(store, m.name)
	}
	if fsys.At(path, fsys.Rmdir) != nil {
		addMarkers(store) // another command has come to use it
	}
}
