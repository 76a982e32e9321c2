package grace

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// drain is the seconds for which vLLM goes on with its requests: first while its preStop hook sleeps, and then until its timeout.
type drain struct{ sleep, timeout int64 }

func (d drain) seconds() int64 { return d.sleep + d.timeout }

func (d drain) when() string {
	if d.seconds() == 0 {
		return "as soon as"
	}
	return fmt.Sprintf("%ds after", d.seconds())
}

var (
	timeoutFlag = regexp.MustCompile(`--shutdown[-_]timeout[=\s]+(\S+)`)
	plainSleep  = regexp.MustCompile(`^(?:\S*sh -c )?(?:\S*/)?sleep (\d+)s?$`)
)

// drainOf knows the drain only if the container plainly runs vLLM, and plainly states both times.
// A config file, a variable or a hook that does more than sleep may give the requests any time.
func drainOf(c corev1.Container) (d drain, known bool) {
	line := strings.Join(slices.Concat(c.Command, c.Args), " ")
	runsVLLM := strings.Contains(line, "vllm serve") || len(c.Command) == 0 && strings.Contains(c.Image, "vllm-openai")
	sleep, knowsSleep := sleepOf(c.Lifecycle)
	timeout, knowsTimeout := timeoutIn(line)
	return drain{sleep, timeout}, runsVLLM && knowsSleep && knowsTimeout
}

func timeoutIn(line string) (seconds int64, known bool) {
	flags := timeoutFlag.FindAllStringSubmatch(line, -1)
	if flags == nil {
		return 0, !strings.Contains(line, "--config")
	}
	last := flags[len(flags)-1][1]
	seconds, err := strconv.ParseInt(strings.Trim(last, `"';`), 10, 64)
	return seconds, err == nil && seconds >= 0
}

func sleepOf(lifecycle *corev1.Lifecycle) (seconds int64, known bool) {
	if lifecycle == nil || lifecycle.PreStop == nil {
		return 0, true
	}
	hook := lifecycle.PreStop
	if hook.Sleep != nil {
		return hook.Sleep.Seconds, true
	}
	if hook.Exec == nil {
		return 0, false
	}
	match := plainSleep.FindStringSubmatch(strings.TrimSpace(strings.Join(hook.Exec.Command, " ")))
	if match == nil {
		return 0, false
	}
	seconds, err := strconv.ParseInt(match[1], 10, 64)
	return seconds, err == nil
}
