package index

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// sessionOf names this boot of the machine, and the file as opposed to a copy of it.
func sessionOf(info fs.FileInfo) string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	stat, known := info.Sys().(*syscall.Stat_t)
	if err != nil || !known {
		return rand.Text()
	}
	return fmt.Sprintf("%x %d %d", boot, stat.Dev, stat.Ino)
}

// release unmaps the pages of a file's mapping, until they are read again.
func release(address uintptr, size int64) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, address, uintptr(size), syscall.MADV_DONTNEED) // it only saves memory
}
