FROM node:22-alpine
WORKDIR /app
COPY *.mjs ./
USER 65532
CMD ["node", "hook.mjs"]
