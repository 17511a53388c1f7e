from models.runtime import start_tensorflow

start_tensorflow()
