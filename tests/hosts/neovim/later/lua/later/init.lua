return { answer = 43 }
