package process

import (
	"errors"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// runsWithoutShell reports whether a file starts without a shell. Windows hands a batch file, also one spelt
// "a.cmd.", to cmd.exe, which would interpret the arguments.
func runsWithoutShell(path string) bool {
	ext := strings.ToLower(filepath.Ext(path))
	return ext == ".exe" || ext == ".com"
}

// start starts cmd in a job, which its descendants join. sweep ends the job.
func start(cmd *exec.Cmd) (sweep func(), err error) {
	job, err := newJob()
	if err != nil {
		return nil, err
	}
	sweep = func() {
		_ = windows.TerminateJobObject(job, 1)
		_ = windows.CloseHandle(job)
	}
	// Suspended, it can start no child before it is in the job. Without a window, it is off the terminal.
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NO_WINDOW}
	cmd.Cancel = func() error {
		_ = cmd.Process.Kill() // it may not have joined yet
		return windows.TerminateJobObject(job, 1)
	}
	err = cmd.Start()
	if err != nil {
		sweep()
		return nil, err
	}
	var joined error
	err = cmd.Process.WithHandle(func(h uintptr) { joined = windows.AssignProcessToJobObject(job, windows.Handle(h)) })
	err = errors.Join(err, joined)
	if err == nil {
		err = resume(uint32(cmd.Process.Pid))
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		sweep()
		return nil, err
	}
	return sweep, nil
}

// newJob returns a job that also ends when Postern does: on Windows a client stops a server without warning.
func newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	var pin runtime.Pinner // the address passes through an integer
	pin.Pin(limits)
	defer pin.Unpin()
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits)))
	if err != nil {
		_ = windows.CloseHandle(job)
		return 0, err
	}
	return job, nil
}

// resume lets a suspended process run. os/exec keeps no handle to its thread, so that is looked up.
func resume(pid uint32) error {
	threads, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(threads) }()
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	for err = windows.Thread32First(threads, &entry); err == nil && entry.OwnerProcessID != pid; {
		err = windows.Thread32Next(threads, &entry)
	}
	if err != nil {
		return err
	}
	thread, err := windows.OpenThread(windows.THREAD_SUSPEND_RESUME, false, entry.ThreadID)
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(thread) }()
	_, err = windows.ResumeThread(thread)
	return err
}
