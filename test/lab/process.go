package lab

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
)

// Process is a server that can be stopped and started again.
type Process struct {
	lab        *Lab
	name, path string
	args       []string

	mu      sync.Mutex
	command *exec.Cmd
	exited  chan struct{}
}

// Spawn starts a program in the lab's folder. It is killed when the lab closes.
func (l *Lab) Spawn(name, program string, args ...string) (*Process, error) {
	path, err := l.program(program)
	if err != nil {
		return nil, err
	}
	p := &Process{lab: l, name: name, path: path, args: args}
	l.mu.Lock()
	l.processes = append(l.processes, p)
	l.mu.Unlock()
	return p, p.Start()
}

// Start runs the program again after it has stopped.
func (p *Process) Start() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	log, err := os.OpenFile(p.lab.Path(p.name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	command, exited := exec.CommandContext(p.lab.ctx, p.path, p.args...), make(chan struct{})
	command.Dir, command.Stdout, command.Stderr, command.SysProcAttr = p.lab.Dir, log, log, childAttributes()
	if err := command.Start(); err != nil {
		return fmt.Errorf("start %s: %w", p.name, err)
	}
	p.command, p.exited = command, exited
	go func() {
		_ = command.Wait() // Stop reports the exit code
		close(exited)
	}()
	return nil
}

// Exited is closed when the present run ends.
func (p *Process) Exited() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.exited
}

// PID is that of the present run.
func (p *Process) PID() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.command.Process.Pid
}

// Stop sends a signal, waits for the end, and returns the exit code.
func (p *Process) Stop(signal syscall.Signal) int {
	p.mu.Lock()
	command, exited := p.command, p.exited
	p.mu.Unlock()
	if command == nil {
		return -1
	}
	_ = command.Process.Signal(signal) // it may have ended already
	<-exited
	return command.ProcessState.ExitCode()
}

// Kill ends the process at once.
func (p *Process) Kill() { p.Stop(syscall.SIGKILL) }

// Log returns what the process has written.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.lab.Path(p.name + ".log"))
	return string(text)
}

var lastPort = func() *atomic.Int32 {
	var port atomic.Int32
	port.Store(rand.Int32N(10000))
	return &port
}()

// FreePort returns a port that this program has not handed out. It is below the
// ephemeral range, so no outgoing connection takes it while its server restarts.
func FreePort() int {
	for {
		port := 20000 + int(lastPort.Add(1))%10000
		if listener, err := net.Listen("tcp", Loopback(port)); err == nil {
			_ = listener.Close()
			return port
		}
	}
}

// Loopback returns the address of a port.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
