package vitals

import "log/slog"

// A problemLog logs each problem when it begins and when it ends.
type problemLog struct {
	log                 *slog.Logger
	hung, slow, stopped bool
}

func (c *problemLog) note(own Vitals, service Service) {
	hung := own.Hung()
	slow := own.Slow != ""
	stopped := service.Stopped != ""
	switch {
	case hung && !c.hung:
		c.log.Error("this node's disk hangs", "reason", own.Problem())
	case !hung && c.hung:
		c.log.Info("this node's disk answers again")
	}
	switch {
	case slow && !c.slow:
		c.log.Warn("this node is much slower than another, and will avoid leading", "reason", own.Problem())
	case !slow && c.slow:
		c.log.Info("this node is no longer slower than the others")
	}
	switch {
	case stopped && !c.stopped:
		c.log.Error("writes have stopped", "reason", service.Stopped)
	case !stopped && c.stopped:
		c.log.Info("the stuck leader has recovered, or no longer leads")
	}
	c.hung, c.slow, c.stopped = hung, slow, stopped
}
