"""Support vector machines: five formulations of one dual problem."""
