/**
 * An Ansible callback plugin that writes down how the run goes. It sees results as `no_log` has left them.
 * It also points `osdk_metric` at the run's proxy: the module's own port is fixed, and open to every process.
 */
export const RECAP_PLUGIN = `
import json
import os

from ansible.plugins.callback import CallbackBase

SDK_METRICS = "http://localhost:5050/metrics"


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "kube_ripple_recap"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.recap = {"counts": None, "messages": [], "period": None, "task": None, "rescued": None}
        self.rescued = {}

    def save(self, **news):
        self.recap.update(news)
        with open(os.environ["KUBE_RIPPLE_RECAP"], "w") as recap:
            json.dump(self.recap, recap)

    def describe(self, task):
        return "'%s' (%s)" % (task.get_name(), task.get_path())

    def v2_runner_on_start(self, host, task):
        if task.action.split(".")[-1] == "osdk_metric" and task.args.get("address", SDK_METRICS) == SDK_METRICS:
            task.args["address"] = os.environ["KUBE_RIPPLE_METRICS"]
        if not self.recap["messages"]:
            self.save(task=self.describe(task))

    def v2_runner_on_ok(self, result):
        if result._task.action.split(".")[-1] == "requeue_after":
            self.recap["period"] = result._result.get("period")

    def v2_runner_on_failed(self, result, ignore_errors=False):
        if ignore_errors:
            return
        items = [item for item in result._result.get("results") or [] if isinstance(item, dict)]
        causes = [self.cause_of(failed) for failed in [item for item in items if item.get("failed")] or [result._result]]
        for block, section in self.blocks_around(result._task):
            if section == "block":
                self.rescued[block] = "%s: %s" % (self.describe(result._task), causes[0])
                return
            if section == "rescue":
                self.recap["rescued"] = self.rescued.get(block)
        self.recap["messages"].extend(causes)

    def v2_runner_on_unreachable(self, result):
        self.v2_runner_on_failed(result)

    def cause_of(self, failed):
        if "censored" in failed:
            return "a task failed, and no_log hides why"
        said = str(failed.get("msg") or "a task failed")
        if failed.get("attempts"):
            said += " after %s attempts" % failed["attempts"]
        # For a program or a module that crashed, the message says only that.
        errors = str(failed.get("module_stderr") or failed.get("stderr") or "").strip().splitlines()
        return "%s: %s" % (said, errors[-1]) if errors and errors[-1] not in said else said

    def blocks_around(self, task):
        """From the inside out, each block that has a rescue, and which of its sections holds the task."""
        child, parent = task, task._parent
        while parent is not None:
            if getattr(parent, "rescue", None):
                holding = [name for name in ("rescue", "always") if any(one._uuid == child._uuid for one in getattr(parent, name))]
                yield parent._uuid, (holding or ["block"])[0]
            child, parent = parent, getattr(parent, "_parent", None)

    def v2_playbook_on_stats(self, stats):
        names = ("ok", "changed", "skipped", "failures")
        self.save(counts={name: sum(getattr(stats, name).values()) for name in names})
`;
