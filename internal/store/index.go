package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// indexName is a folder in the caller's state folder, with a link to each store
// that they have used. It only adds to what the policy tells, so its errors are ignored.
const indexName = "stores"

// AddToIndex notes that the caller has used a store.
func AddToIndex(c *account.Caller, store string) {
	state, err := c.MakeStateDir()
	if err != nil {
		return
	}
	sum := sha256.Sum256([]byte(store))
	_ = os.Mkdir(fsys.Join(state, indexName), 0o700)
	_ = os.Symlink(store, fsys.Join(state, indexName+"/"+hex.EncodeToString(sum[:10])))
}

// ReadIndex maps each link of the index to its store.
func ReadIndex(c *account.Caller) map[string]string {
	state, err := c.StatePath()
	if err != nil {
		return nil
	}
	links := map[string]string{}
	entries, _ := os.ReadDir(fsys.Join(state, indexName))
	for _, e := range entries {
		link := fsys.Join(state, indexName+"/"+e.Name())
		if store, err := os.Readlink(link); err == nil {
			links[link] = store
		}
	}
	return links
}

// DropFromIndex drops the link to a store that is gone.
func DropFromIndex(c *account.Caller, store string) {
	if _, err := fsys.Lstat(store); !errors.Is(err, unix.ENOENT) {
		return
	}
	for link, target := range ReadIndex(c) {
		if target == store {
			_ = os.Remove(link)
		}
	}
}
