from tests.grafana.desk import desk, server, stand_in

__all__ = ["desk", "server", "stand_in"]
