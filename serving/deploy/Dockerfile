# The API's image. Build it from the project's folder, as api.compose.yaml does.
FROM python:3.11-slim
WORKDIR /newsstand
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt
COPY models models
COPY serving serving
ENTRYPOINT ["python", "-m", "serving.api"]
