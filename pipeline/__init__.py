"""Commands, configuration, the graph of components and the artifact store."""
