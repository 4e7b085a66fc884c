FROM python:3.13-alpine
WORKDIR /app
COPY *.py ./
USER 65532
CMD ["python3", "-u", "hook.py"]
