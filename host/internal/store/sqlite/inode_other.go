//go:build !linux

package sqlite

// hasSameInode leaves the question to os.Stat.
func (identity) hasSameInode() bool { return false }
