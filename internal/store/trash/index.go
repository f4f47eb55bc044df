package trash

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
)

// indexName is a folder in the caller's state folder, with a link to each store
// that they have used. It only adds to what the policy tells, so its errors are ignored.
const indexName = "stores"

func addToIndex(store string) {
	state, err := account.Self().MakeStateDir()
	if err != nil {
		return
	}
	sum := sha256.Sum256([]byte(store))
	_ = os.Mkdir(fsys.Join(state, indexName), 0o700)
	_ = os.Symlink(store, fsys.Join(state, indexName+"/"+hex.EncodeToString(sum[:10])))
}

// indexMoves notes where the stores that items take along are going. No rule may point
// there, and a folder above them must still not be deleted for good. It comes before the
// rename, so that a kill cannot skip it; a link to a store that never arrives does no harm.
func indexMoves(items []*Item) {
	known := sync.OnceValue(readIndex)
	follow := func(from, to string) {
		for _, path := range slices.AppendSeq(store.In(from), maps.Values(known())) {
			if fsys.Within(path, from) {
				addToIndex(mounts.Rebase(path, from, to))
			}
		}
	}
	for _, it := range items {
		if it.To != "" && it.Was.IsDir() {
			follow(string(it.Path), string(it.To))
		}
		if it.Kind == Exchanged {
			follow(string(it.To), string(it.Path))
		}
	}
}

// readIndex maps each link of the index to its store.
func readIndex() map[string]string {
	state, err := account.Self().StatePath()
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

// dropFromIndex drops the link to a store that is gone.
func dropFromIndex(store string) {
	if _, err := fsys.Lstat(store); !errors.Is(err, unix.ENOENT) {
		return
	}
	for link, target := range readIndex() {
		if target == store {
			_ = os.Remove(link)
		}
	}
}
