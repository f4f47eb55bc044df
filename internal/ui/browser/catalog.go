package browser

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/store/trash"
)

// A node is a file or a folder in the trash. One with no parent is an item: something that a command took.
type node struct {
	trash.Entry
	job      *job
	parent   *node
	children []*node
	// err says why a folder could not be read in full.
	err error
	// unread counts the folders, from this one down, whose names are not known yet.
	unread int32
	state  folderState
	// recorded is set if Files and Bytes come from the operation's record. Otherwise they grow as folders are read.
	recorded bool
	marked   bool
}

type folderState uint8

const (
	notRead folderState = iota
	beingRead
	read
)

func (n *node) name() string { return n.Path[strings.LastIndexByte(n.Path, '/')+1:] }

func (n *node) isCounted() bool { return n.recorded || n.unread == 0 }

// byPathThenNewest is the order of every listing.
func byPathThenNewest(a, b *node) int {
	if a.Path != b.Path {
		return strings.Compare(a.Path, b.Path)
	}
	return b.Op.Time.Compare(a.Op.Time)
}

// A job holds the items of one typed line or one run of a script.
type job struct {
	items  []*node
	latest time.Time
	// rows is nil until the job is shown, and again after each new item.
	rows []*row
}

// A jobKey has the account in it, because anyone can write any job's id into a record of their own.
type jobKey struct {
	id  string
	uid uint32
}

// A catalog holds all that is known of the trash so far.
type catalog struct {
	// jobs are newest first.
	jobs  []*job
	byKey map[jobKey]*job
	// queue holds the folders in the order to read them. Some may have been read out of turn.
	queue []*node
	// inner counts the nodes inside items.
	inner int
	// unreadable counts the folders that could not be read in full.
	unreadable int64
}

func (c *catalog) addItems(items []*node) {
	if c.byKey == nil {
		c.byKey = map[jobKey]*job{}
	}
	for _, n := range items {
		key := jobKey{cmp.Or(n.Op.Job, n.Op.ID), n.Op.UID}
		j := c.byKey[key]
		if j == nil {
			j = &job{}
			c.byKey[key], c.jobs = j, append(c.jobs, j)
		}
		if n.Op.Time.After(j.latest) {
			j.latest = n.Op.Time
		}
		n.job, j.items, j.rows = j, append(j.items, n), nil
		c.enqueue(n)
	}
	for _, j := range c.jobs {
		if j.rows == nil {
			slices.SortFunc(j.items, byPathThenNewest)
		}
	}
	slices.SortStableFunc(c.jobs, func(a, b *job) int { return b.latest.Compare(a.latest) })
}

func (c *catalog) enqueue(n *node) {
	if n.IsDir() {
		n.unread, c.queue = 1, append(c.queue, n)
	}
}

// addListing hangs a folder's contents beneath it, and adds them to the totals of the folders above.
func (c *catalog) addListing(l listing) {
	var files, bytes int64
	var folders int32
	for _, n := range l.children {
		n.parent, n.job = l.folder, l.folder.job
		c.enqueue(n)
		files, bytes, folders = files+n.Files, bytes+n.Bytes, folders+n.unread
	}
	l.folder.children, l.folder.err, l.folder.state = l.children, l.err, read
	for n := l.folder; n != nil; n = n.parent {
		n.unread += folders - 1
		if !n.recorded {
			n.Files, n.Bytes = n.Files+files, n.Bytes+bytes
		}
	}
	c.inner += len(l.children)
	if l.err != nil {
		c.unreadable++
	}
}

// takeUnread returns up to limit folders from the queue, which the caller must have read.
func (c *catalog) takeUnread(limit int) (folders []*node) {
	for len(c.queue) > 0 && len(folders) < limit {
		if n := c.queue[0]; n.state == notRead {
			n.state, folders = beingRead, append(folders, n)
		}
		c.queue = c.queue[1:]
	}
	return folders
}

// items returns the items of all jobs, those of the newest first.
func (c *catalog) items() (items []*node) {
	for _, j := range c.jobs {
		items = append(items, j.items...)
	}
	return items
}
