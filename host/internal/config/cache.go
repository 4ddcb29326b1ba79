package config

import (
	"cmp"
	"os"
	"path/filepath"
)

// DefaultCacheDir is empty for a user who has no cache folder.
func DefaultCacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "macp-host")
}

// CodeDir is where compiled code goes, under the cache folder.
func CodeDir(cacheDir string) string {
	if cacheDir = cmp.Or(cacheDir, DefaultCacheDir()); cacheDir == "" {
		return ""
	}
	return filepath.Join(cacheDir, "code")
}
