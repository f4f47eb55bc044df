package browser

import (
	"context"
	"slices"

	tea "charm.land/bubbletea/v2"
	"golang.org/x/sync/errgroup"

	"github.com/rmguard/rmguard/internal/store/trash"
)

// parallelReads hides some of a file server's latency.
const parallelReads = 4

// A listing is what one removed folder holds.
type listing struct {
	folder   *node
	children []*node
	err      error
}

type listedMsg struct {
	listings []listing
	// queued is set if the folders came from the catalog's queue, and not from a key.
	queued bool
}

func readFolders(ctx context.Context, folders []*node, queued bool) tea.Cmd {
	// The event loop goes on changing the nodes, so the command reads copies.
	entries := make([]trash.Entry, len(folders))
	for i, n := range folders {
		entries[i] = n.Entry
	}
	return func() tea.Msg {
		listings := make([]listing, len(folders))
		var readers errgroup.Group
		readers.SetLimit(parallelReads)
		for i, e := range entries {
			readers.Go(func() error {
				children, err := readFolder(ctx, e)
				listings[i] = listing{folders[i], children, err}
				return nil
			})
		}
		_ = readers.Wait() // each listing has its own error
		return listedMsg{listings, queued}
	}
}

func readFolder(ctx context.Context, folder trash.Entry) (children []*node, err error) {
	err = folder.Walk(ctx, func(e trash.Entry) bool {
		children = append(children, &node{Entry: e})
		return false
	})
	slices.SortFunc(children, byPathThenNewest)
	return children, err
}
