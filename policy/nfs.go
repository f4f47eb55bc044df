package policy

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/sys/walk"
)

// A guardedShare is what the rules of the policy files have on one NFS server.
type guardedShare struct {
	rules []*Rule
	// top is the deepest folder that holds all their matches, as the server spells it.
	top string
}

// NeedsRefresh reports whether path is on an NFS server that may hold a tree.
func (d *Disk) NeedsRefresh(path string) bool {
	d.lock()
	defer d.mu.Unlock()
	_, share := d.shareOf(path)
	return share != nil
}

// Refresh makes an NFS client forget stale names on the way to path, and with last also path's
// own, which may be ".". After another client moves a folder into a tree, its old name still leads to it here.
//
// It does so only where NeedsRefresh holds. Each folder costs one call for as long as d
// remembers it; asked reports whether there was one. The caller must then resolve path again.
func (d *Disk) Refresh(path string, last bool) (asked bool) {
	d.lock()
	defer d.mu.Unlock()
	mount, share := d.shareOf(path)
	if share == nil {
		return false
	}
	var folders []string
	for child := path; child != mount.Point; {
		// A folder that holds every tree gets into one only if the trees are made anew around it.
		if fsys.Within(share.top, mount.OnVolume(child)) {
			break
		}
		dir, name := fsys.Split(child)
		if last || child != path {
			folders = append(folders, dir)
		}
		if share.isScratchAnywhere(name) {
			break
		}
		child = dir
	}
	for _, dir := range slices.Backward(folders) {
		asked = d.reader.refresh(dir) || asked
	}
	return asked
}

// RefreshBeneath is Refresh for all that the folder dir holds. Opening a folder refreshes
// it, so this has work to do only on a share that is mounted with nocto.
func (d *Disk) RefreshBeneath(dir string) {
	d.lock()
	defer d.mu.Unlock()
	if mount, share := d.shareOf(dir); share == nil || !mount.NoCloseToOpen {
		return
	}
	fsys.Refresh(dir)
	_ = walk.Walk(context.Background(), []string{dir}, walk.Visitor[struct{}]{NamesOnly: true, Enter: func(sub *walk.Dir[struct{}]) bool {
		if sub.Parent != nil {
			fsys.RefreshAt(sub.Parent.FD, sub.Name)
		}
		return true
	}})
}

// MountsNFS reports whether there are rules and an NFS mount. Unlike OnNFS, it asks no server.
func (d *Disk) MountsNFS() bool {
	d.lock()
	defer d.mu.Unlock()
	return len(d.policy.rules) > 0 && d.loadReader().table.AnyNFS()
}

// OnNFS reports whether any tree of the policy files may lie on NFS.
func (d *Disk) OnNFS() bool {
	d.lock()
	defer d.mu.Unlock()
	return slices.ContainsFunc(d.loadReader().table.Beneath("/"), func(m mounts.Mount) bool {
		_, share := d.shareOf(m.Point)
		return share != nil
	})
}

// shareOf returns the mount that holds path, and nil unless it is from an NFS server that may hold a tree.
func (d *Disk) shareOf(path string) (mounts.Mount, *guardedShare) {
	if len(d.policy.rules) == 0 {
		return mounts.Mount{}, nil
	}
	reader := d.loadReader()
	mount, isNFS := reader.table.NFS(path)
	if !isNFS {
		return mount, nil
	}
	share, known := d.shares[mount.Volume]
	if known {
		return mount, share
	}
	reader.targetVolume = mount.Volume
	m := d.matcherFor(matcherKey{false, withShares})
	for _, other := range reader.table.OfVolume(mount) {
		for _, c := range m.match(d.split(other.Point)) {
			start := filepath.Join(other.Root, c.rest.literalPrefix().String())
			if share == nil {
				share = &guardedShare{top: start}
			}
			for !fsys.Within(start, share.top) {
				share.top, _ = fsys.Split(share.top)
			}
			if !slices.Contains(share.rules, c.rule) {
				share.rules = append(share.rules, c.rule)
			}
		}
	}
	d.shares[mount.Volume] = share
	return mount, share
}

// isScratchAnywhere reports whether a file of this name is scratch wherever the folders above it have been moved.
func (s *guardedShare) isScratchAnywhere(text string) bool {
	atAnyDepth := func(p pattern) bool { return len(p) == 2 && p[0].deep && p[1].covers(name{text: text}) }
	return !slices.ContainsFunc(s.rules, func(r *Rule) bool { return !slices.ContainsFunc(r.scratch, atAnyDepth) })
}
