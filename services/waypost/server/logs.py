"""Structured logs: one JSON object a line on standard error, from our code and libraries alike."""

import logging

import structlog


def configure_logs(process: str, level: str) -> None:
    def name_process(
        _logger: object, _method: str, event: structlog.typing.EventDict
    ) -> structlog.typing.EventDict:
        return {"process": process, **event}

    shared: list[structlog.typing.Processor] = [
        name_process,
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        structlog.processors.format_exc_info,
    ]
    formatter = structlog.stdlib.ProcessorFormatter
    structlog.configure(
        processors=[*shared, formatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    handler = logging.StreamHandler()
    render = [formatter.remove_processors_meta, structlog.processors.JSONRenderer()]
    handler.setFormatter(formatter(foreign_pre_chain=shared, processors=render))  # type: ignore[arg-type]
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("waypost").setLevel(level.upper())
    logging.captureWarnings(True)
