package localpg

import (
	"errors"

	"golang.org/x/sys/windows"
)

// lock holds a file until unlock is called or the process ends.
func lock(name string) (unlock func() error, err error) {
	path, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return nil, err
	}
	const unshared = 0
	file, err := windows.CreateFile(path, windows.GENERIC_READ, unshared, nil, windows.OPEN_ALWAYS, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return nil, ErrDirInUse
	} else if err != nil {
		return nil, err
	}
	return func() error { return windows.CloseHandle(file) }, nil
}
